#!lua flags=allow-oom
-- Uses: jobs, spending.
-- Lets a job go past its pause, whether or not it has got there.

local job = own_job()
if not job then return verdict('missing') end
if job.continued then return with_job('done', job.id) end
if not job.pauses or ended(job) then return with_job('stale', job.id) end
local refusal = budget_refusal(job.key)
if refusal then return refusal end
if job.state == 'paused' and not job.postponed then
  if not within_quota(job, 1) then return with_job('over_quota', job.id) end
  log_event(job, 'continued')
  job.state, job.progress = 'waiting', {stage = 'queued', step = job.checkpoint.step}
end
job.continued = true
save_job(job)
return with_job('done', job.id)
