#!lua flags=allow-oom
-- Uses: accepting, batches.
-- Makes jobs of the next requests of a few batches, in turn. A batch leaves half of the queue and half of its key's
-- quota to other requests, but may always have one job waiting if there is room for that.

local MOST_BATCHES, MOST_FED, MOST_SKIPPED, MOST_WAITING = 20, 50, 1000, 64

local function has_room(batch, waiting)
  local share = waiting == 0 and 1 or 0.5
  local quota = batch.max_queued
  return waiting < MOST_WAITING and redis.call('ZCARD', key('waiting')) < share * args.max_jobs
      and (quota == 0 or waiting_of(batch.tenant) < share * quota)
end

local fed, skipped = 0, 0

local function feed(batch)
  local new = cjson.decode(redis.call('HGET', key('batch_requests', batch.id), batch.next))
  local secret = table.concat({args.nonce, batch.id, batch.round, batch.next}, ' ')
  new.status.id = string.format('video_%014x%s', now * 1000 + fed, redis.sha1hex(secret):sub(1, 18))
  new.status.item, new.download_token = batch.next, redis.sha1hex('token ' .. secret):sub(1, 32)
  save_job(accept_job(new))
  redis.call('ZADD', key('batch_jobs', batch.id), 0, new.status.id)
  redis.call('HSET', key('batch_items', batch.id), batch.next, cjson.encode({round = batch.round, video = new.status.id}))
  fed = fed + 1
end

local function has_time() return fed < MOST_FED and skipped < MOST_SKIPPED end

local ids = redis.call('ZRANGE', key('feeding'), 0, MOST_BATCHES - 1)
for _, id in ipairs(ids) do
  if not has_time() then break end
  local batch = load_batch(id)
  local first, waiting = batch.next, waiting_in(batch)
  while batch.next < batch.total and has_time() and has_room(batch, waiting) do
    if load_item(batch, batch.next) then
      skipped = skipped + 1
    else
      feed(batch)
      waiting = waiting + 1
    end
    batch.next = batch.next + 1
  end
  if batch.next > first then save_batch(batch) end
  if batch.next > first or #ids == MOST_BATCHES then redis.call('ZADD', key('feeding'), next_change(), id) end
end
return cjson.encode({more = not has_time()})
