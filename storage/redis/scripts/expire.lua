#!lua flags=allow-oom
-- Uses: figures, jobs, endings.
-- Needs no replica: the scheduler would propose it again.

if deposed() then return verdict('deposed') end
if not schedulable_job(args.lease.job) then return verdict('missing') end
local job = leased_job()
if not job or now < job.deadline then return verdict('stale') end

tally('leases', 'expired')
if job.delivered then
  local message = 'group ' .. job.group .. ' stopped answering: its worker died, hung or was cut off'
  end_attempt(job, {blame = 'group', code = 'worker_lost', message = message})
else
  end_attempt(job, {blame = 'dependency', code = 'not_delivered', message = 'the group never took the job up'})
end
return verdict('done')
