#!lua flags=allow-oom
-- Uses: batches.
-- Takes apart, a little at a time, a batch that was deleted, whose retention has ended, or that was never opened.

local SLICE = 200

local function first_due(index, time) return redis.call('ZRANGEBYSCORE', key(index), '-inf', time, 'LIMIT', 0, 1)[1] end

local expired = args.retention_ms and first_due('batches_ended', now - args.retention_ms)
if expired then retire_batch(load_batch(expired)) end

local id = first_due('batches_going', now)
if not id then return cjson.encode({more = false}) end

local batch = load_batch(id)
for _, index in ipairs(redis.call('HRANDFIELD', key('batch_requests', id), SLICE)) do
  drop_request(batch, index)
  if not has_budget() then break end
end
if redis.call('EXISTS', key('batch_requests', id)) == 0 then
  redis.call('UNLINK', key('batch', id), key('batch_items', id))
  redis.call('ZREM', key('batches_going'), id)
end
return cjson.encode({more = true})
