#!lua flags=allow-oom
-- Uses: jobs.
-- Needs no replica: the scheduler would propose it again.
-- The holder learns of this when it renews, and hands the job back at the next step.

if deposed() then return verdict('deposed') end
if not schedulable_job(args.lease.job) then return verdict('missing') end
local job = leased_job()
if not job then return verdict('stale') end

job.preempted = true
save_job(job)
hint_holder(job)
return verdict('done')
