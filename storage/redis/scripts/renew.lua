#!lua flags=allow-oom
-- Uses: jobs.
-- Needs no replica: a lease only keeps a job moving.
-- A lease past its deadline still stands until the scheduler expires it: time gives liveness, the fence gives safety.

local job = leased_job()
if not job then return verdict('stale') end

job.deadline = now + args.lease_ms
-- A renewal that was held up in the network must not take the progress back.
if not job.progress.serial or args.serial > job.progress.serial then
  job.progress = args.progress
  job.progress.serial = args.serial
end
save_job(job)
if job.preempted then return verdict('preempted') end
return verdict(redis.call('EXISTS', key('watched', job.id)) == 1 and 'watched' or 'done')
