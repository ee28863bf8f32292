#!lua flags=allow-oom
-- Uses: charging, jobs.
-- Ends the attempt at a resume point and a preview that are already in the object store.

local job = leased_job()
if not job then return refuse_late_holder() end
job.checkpoint, job.preview, job.progress = args.resume_point, args.preview, args.progress
leave_gpu(job)
log_event(job, 'paused', {step = job.checkpoint.step})
job.state, job.fence, job.progress.stage = 'paused', nil, 'paused'
if job.continued then -- Its client did not wait for the pause.
  args.lease = nil
  log_event(job, 'continued')
  job.state, job.progress = 'waiting', {stage = 'queued', step = job.checkpoint.step}
end
save_job(job)
return verdict('done')
