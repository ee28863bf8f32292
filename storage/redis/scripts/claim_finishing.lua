#!lua flags=allow-oom
-- Uses: groups, jobs, finishing.

local may_work = not host_drained(args.host)
for _, line in ipairs(args.slow_too and {'finishing_slowly', 'finishing'} or {'finishing'}) do
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', key(line), '-inf', now, 'LIMIT', 0, 10)) do
    local job = schedulable_job(id)
    if job and job.fence then
      release_claim(job, {blame = 'group', code = 'worker_lost', message = 'the server that was making its files fell silent'})
    end
    if may_work and job and not ended(job) then
      job.fence, job.finishing.began_at = args.nonce, now
      log_event(job, 'claimed')
      redis.call('HSET', key('finishing_hosts'), id, args.host)
      redis.call('ZADD', key(line), now + args.lease_ms, id)
      save_job(job)
      return with_job('done', id)
    end
  end
end
return verdict('missing')
