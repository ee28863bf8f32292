#!lua
-- Uses: accepting, batches, spending.
-- Stores some of a new batch's requests. Unless it is opened in time, tidy_batches.lua takes it apart.

local PATIENCE_MS = 600000

local batch = load_batch(args.batch.id)
local going_at = tonumber(redis.call('ZSCORE', key('batches_going'), args.batch.id))
if batch and not going_at then return verdict('done') end
if (going_at or now + 1) <= now or (not batch and args.first > 0) then return verdict('stale') end
local refusal = not batch and budget_refusal(args.batch.key)
if refusal then return refusal end
if not has_room_for_bytes('batch_bytes', args.batch.tenant, args.batch.bytes) then return verdict('queue_full') end
for _, new in ipairs(args.requests) do
  if not can_hold(new.status.shared) then return verdict('input_gone') end
end
if memory_is_short() then return redis.error_reply('OOM memory is nine tenths full') end

if not batch then
  batch = args.batch
  batch.version, batch.round, batch.succeeded, batch.gpu_seconds = LATEST_VERSION, 0, 0, 0
  save_batch(batch)
end
redis.call('ZADD', key('batches_going'), now + PATIENCE_MS, batch.id)
for offset, new in ipairs(args.requests) do
  if redis.call('HSETNX', key('batch_requests', batch.id), args.first + offset - 1, cjson.encode(new)) == 1 then
    hold(new.status.shared)
    for _, file in ipairs(new.lora_files) do redis.call('HINCRBY', key('lora_holders'), file, 1) end
  end
end
return verdict('done')
