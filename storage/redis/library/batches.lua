-- Uses: jobs, shares, sharing, turns, webhooks.
-- A batch keeps each request, by its index, until a video has come of it. A retry begins a new round, in which
-- whatever has not succeeded counts as not yet fed.

local function load_batch(id)
  local text = read_field(key('batch', id), 'status')
  local batch = text and cjson.decode(text)
  if batch and batch.version > LATEST_VERSION then error({err = 'NEWER batch ' .. id}) end
  return batch
end

local function save_batch(batch)
  batch.change = tonumber(redis.call('GET', key('changes')) or 0)
  redis.call('HSET', key('batch', batch.id), 'status', cjson.encode(batch))
end

-- The batch, if it is open and the calling tenant's.
local function own_batch(id)
  local batch = load_batch(id)
  if batch and batch.tenant == (args.tenant or batch.tenant) and redis.call('ZSCORE', key('batches', batch.tenant), id) then return batch end
end

local function waiting_in(batch) return redis.call('ZINTERCARD', 2, key('batch_jobs', batch.id), key('waiting')) end

local function batch_json(batch)
  require_confirmed(batch.change or 0) -- It shows its jobs' ends.
  local postponed = redis.call('ZINTERCARD', 2, key('batch_jobs', batch.id), key('postponed', batch.key or ''))
  batch.running = redis.call('ZCARD', key('batch_jobs', batch.id)) - waiting_in(batch) - postponed
  return cjson.encode(batch)
end

local function with_batch(name, batch) return '{"verdict":"' .. name .. '","batch":' .. batch_json(batch) .. '}' end

-- Nothing if it has yet to be fed.
local function load_item(batch, index)
  local text = read_field(key('batch_items', batch.id), index)
  local item = text and cjson.decode(text)
  if item and (item.round == batch.round or item.state == 'succeeded') then return item end
end

local function drop_request(batch, index)
  local text = read_field(key('batch_requests', batch.id), index)
  if not text then return end
  local new = cjson.decode(text)
  let_go(new.status.shared)
  for _, file in ipairs(new.lora_files) do
    if redis.call('HINCRBY', key('lora_holders'), file, -1) <= 0 then redis.call('HDEL', key('lora_holders'), file) end
  end
  redis.call('HDEL', key('batch_requests', batch.id), index)
end

local function open_batch(batch)
  batch.state, batch.ended_at = 'in_progress', nil
  redis.call('ZADD', key('feeding'), next_change(), batch.id)
  put_in_line('feeding', batch.tenant, batch.id, now - 1)
  redis.call('ZREM', key('batches_ended'), batch.id)
  count_bytes('batch_bytes', batch.tenant, batch.bytes)
end

local function begin_round(batch)
  batch.round, batch.next, batch.failed, batch.cancelled = batch.round + 1, 0, 0, 0
  open_batch(batch)
  save_batch(batch)
  hint('workflow', batch.id)
end

local function enter_job(batch, job)
  redis.call('ZADD', key('batch_jobs', batch.id), 0, job.id)
  redis.call('HSET', key('batch_items', batch.id), job.item, cjson.encode({round = batch.round, video = job.id}))
end

-- Gives an operator's retry of a job that job's place in its batch. False if the batch has no more use for one.
local function take_place(retry, old)
  local batch = load_batch(old.batch)
  if not batch or not redis.call('ZSCORE', key('batches', batch.tenant), batch.id) then return true end
  if batch.state == 'cancelled' or (load_item(batch, old.item) or {}).video ~= old.id then return false end
  if batch.state == 'completed' then open_batch(batch) end
  batch[old.state], retry.item = batch[old.state] - 1, old.item
  enter_job(batch, retry)
  save_batch(batch)
  return true
end

local function end_batch(batch, state)
  batch.state, batch.ended_at, batch.endings = state, now, (batch.endings or 0) + 1
  batch.cancelled = batch.total - batch.succeeded - batch.failed
  redis.call('ZREM', key('feeding'), batch.id)
  leave_line('feeding', batch.tenant, batch.id)
  redis.call('ZADD', key('batches_ended'), now, batch.id)
  count_bytes('batch_bytes', batch.tenant, -batch.bytes)
  save_batch(batch)
  local target = redis.call('HGET', key('batch', batch.id), 'webhook')
  local event = batch.endings == 1 and batch.id or batch.id .. '-' .. batch.endings
  if target then queue_event(event, batch, '{"batch":' .. batch_json(batch) .. '}', target) end
end

local function count_in_batch(job)
  local batch = load_batch(job.batch)
  if not batch or redis.call('ZREM', key('batch_jobs', batch.id), job.id) == 0 then return end
  local item = {round = batch.round, video = job.id, state = job.state, error = job.error}
  redis.call('HSET', key('batch_items', batch.id), job.item, cjson.encode(item))
  if job.state == 'succeeded' then drop_request(batch, job.item) end
  batch[job.state], batch.gpu_seconds = batch[job.state] + 1, batch.gpu_seconds + job.gpu_seconds
  local all_ended = batch.succeeded + batch.failed + batch.cancelled == batch.total
  if all_ended and batch.state == 'in_progress' then return end_batch(batch, 'completed') end
  save_batch(batch)
end

-- Clients see no more of it, and tidy_batches.lua takes it apart.
local function retire_batch(batch)
  local idempotency = redis.call('HGET', key('batch', batch.id), 'idempotency_key')
  if idempotency then redis.call('DEL', key('idempotency', idempotency)) end
  redis.call('ZREM', key('batches', batch.tenant), batch.id)
  redis.call('ZREM', key('batches_ended'), batch.id)
  redis.call('ZADD', key('batches_going'), now, batch.id)
end
