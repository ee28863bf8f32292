#!lua flags=allow-oom
-- Uses: groups, jobs, finishing.

local may_work = not host_drained(args.host)
for _, line in ipairs(args.slow_too and {'finishing_slowly', 'finishing'} or {'finishing'}) do
  for _, due in ipairs(due_in_turn(line, 10)) do
    local job = schedulable_job(due.id)
    if job and job.fence then
      release_claim(job, {blame = 'group', code = 'worker_lost', message = 'the server that was making its files fell silent'})
    end
    if may_work and job and not ended(job) then
      job.fence, job.finishing.began_at = args.nonce, now
      log_event(job, 'claimed')
      redis.call('HSET', key('finishing_hosts'), job.id, args.host)
      end_turn(line, job.tenant, job.id, now + args.lease_ms)
      save_job(job)
      return with_job('done', job.id)
    end
  end
end
return verdict('missing')
