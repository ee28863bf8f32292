#!lua flags=allow-oom
-- Uses: jobs, endings.

local job = own_job()
if not job then
  local repeated = redis.call('GET', key('deleted', args.job)) == args.nonce
  return verdict(repeated and 'done' or 'missing')
end
if not ended(job) then cancel_job(job) end
remove_record(job, 'it was deleted')

-- For a minute, its entry among the ended jobs tells the scheduler, and the nonce tells a repeat of this call.
redis.call('ZADD', key('remnants'), now + 60000, job.id)
redis.call('SET', key('deleted', job.id), args.nonce, 'EX', 60)
return verdict('done')
