#!lua
-- Uses: jobs, accepting.
-- Accepts a job. ARGV[3] is its request.

local job = args.status
if peek_job(job.id) then return with_job('done', job.id) end

local earlier = args.idempotency_key and redis.call('GET', key('idempotency', args.idempotency_key))
if earlier then
  -- The first 64 digits are of what the request came to, however it was put.
  local digest = redis.call('HGET', key('job', earlier), 'digest')
  if digest:sub(1, 64) ~= args.digest:sub(1, 64) then return verdict('key_reused') end
  return with_job('done', earlier)
end

local live_bytes = tonumber(redis.call('GET', key('live_bytes')) or 0)
if redis.call('ZCARD', key('waiting')) >= args.max_jobs or live_bytes + #ARGV[3] > args.max_bytes then
  return verdict('queue_full')
end

local queued = tonumber(redis.call('HGET', key('waiting_by_tenant'), job.tenant) or 0)
if job.allowance.max_queued > 0 and queued >= job.allowance.max_queued then return verdict('over_quota') end

-- The last tenth of Redis's memory is kept for finishing the jobs that were already accepted.
local memory = redis.pcall('INFO', 'memory')
if type(memory) == 'string' then
  local used, limit = tonumber(memory:match('used_memory:(%d+)')), tonumber(memory:match('maxmemory:(%d+)'))
  if limit > 0 and used > 0.9 * limit then return redis.error_reply('OOM memory is nine tenths full') end
end

accept_job(job)
if args.idempotency_key then
  redis.call('HSET', key('job', job.id), 'idempotency_key', args.idempotency_key, 'digest', args.digest)
  redis.call('SET', key('idempotency', args.idempotency_key), job.id)
end
save_job(job)
return with_job('done', job.id)
