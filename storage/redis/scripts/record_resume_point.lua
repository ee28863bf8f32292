#!lua flags=allow-oom
-- Uses: jobs.
-- Points the job at latents that are already in the object store.

local job = leased_job()
if not job then return refuse_late_holder() end

local old = job.checkpoint
local overtaken = old and old.fence == job.fence and old.step >= args.resume_point.step
if not overtaken then
  job.checkpoint = args.resume_point
  job.checkpoint.fence = job.fence
  log_event(job, 'checkpointed', {step = args.resume_point.step})
  save_job(job)
end
return verdict('done')
