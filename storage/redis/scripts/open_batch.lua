#!lua flags=allow-oom
-- Uses: batches.
-- Accepts a batch whose requests are all stored. With none named, it only looks for that of the idempotency key.

local batch = args.batch and load_batch(args.batch)
if batch and batch.round > 0 then return with_batch('done', batch) end

local earlier = args.idempotency_key and redis.call('GET', key('idempotency', args.idempotency_key))
if earlier then
  if batch then retire_batch(batch) end
  if redis.call('HGET', key('batch', earlier), 'digest') ~= args.digest then return verdict('key_reused') end
  return with_batch('done', load_batch(earlier))
end
if not batch then return verdict('missing') end
if tonumber(redis.call('ZSCORE', key('batches_going'), batch.id)) <= now then return verdict('stale') end

batch.created_at = now
redis.call('ZREM', key('batches_going'), batch.id)
redis.call('ZADD', key('batches', batch.tenant), 0, batch.id)
if args.webhook then redis.call('HSET', key('batch', batch.id), 'webhook', cjson.encode(args.webhook)) end
if args.idempotency_key then
  redis.call('HSET', key('batch', batch.id), 'idempotency_key', args.idempotency_key, 'digest', args.digest)
  redis.call('SET', key('idempotency', args.idempotency_key), batch.id)
end
begin_round(batch)
return with_batch('done', batch)
