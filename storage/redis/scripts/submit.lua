#!lua
-- Uses: jobs, accepting, batches, spending.
-- Accepts a job or a sequence, or all of a request's takes or none. It answers with the first.

local MOST_REPEATS = 100

local first = args.jobs[1].status
if peek_job(first.id) then return with_job('done', first.id) end

local earlier = args.idempotency_key and redis.call('GET', key('idempotency', args.idempotency_key))
if earlier then
  -- The first 64 digits are of what the request came to, however it was put.
  local digest = redis.call('HGET', key('job', earlier), 'digest')
  if digest:sub(1, 64) ~= args.digest:sub(1, 64) then return verdict('key_reused') end
  return with_job('done', earlier)
end

local refusal = budget_refusal(first.key)
if refusal then return refusal end

local bytes = 0
for _, new in ipairs(args.jobs) do bytes = bytes + #new.request end
if not has_room_for_jobs(first.tenant, #args.jobs) or not has_room_for_bytes('live_bytes', first.tenant, bytes) then
  return verdict('queue_full')
end
if not within_quota(first, #args.jobs) then return verdict('over_quota') end
if not can_hold(first.shared) then return verdict('input_gone') end
if memory_is_short() then return redis.error_reply('OOM memory is nine tenths full') end
if args.rehearsal then return verdict('done') end

local origin = args.origin and known_job(args.origin)
if first.batch and not (origin and take_place(first, origin)) then return verdict('stale') end
for _, new in ipairs(args.jobs) do
  save_job(accept_job(new))
  if origin then
    origin.repeats = origin.repeats or {}
    table.insert(origin.repeats, new.status.id)
    if #origin.repeats > MOST_REPEATS then table.remove(origin.repeats, 1) end
  end
end
if origin and origin.place then
  save_summary(origin)
elseif origin then
  redis.call('HSET', key('job', origin.id), 'status', cjson.encode(origin))
end

-- 'shot_of' has the sequences that use a shot, from before its job exists until it is deleted.
for _, id in ipairs(first.own_shots or {}) do
  if not args.reused[id] or redis.call('EXISTS', key('shot_of', id)) == 1 then
    redis.call('SADD', key('shot_of', id), first.id)
  end
end
if first.own_shots then put_in_line('shooting', first.tenant, first.id, now) end

if args.idempotency_key then
  redis.call('HSET', key('job', first.id), 'idempotency_key', args.idempotency_key, 'digest', args.digest)
  redis.call('SET', key('idempotency', args.idempotency_key), first.id)
end
return with_job('done', first.id)
