#!lua flags=allow-oom
-- Uses: accepting, batches.
-- Makes jobs of the next requests of a few batches, in turn.

local MOST_BATCHES, MOST_FED, MOST_SKIPPED, MOST_WAITING = 20, 50, 1000, 64
-- GPUs can outrun the finishers, and each job that waits for those has a master in the store.
local MOST_TO_FINISH = 16

local function has_room(batch, waiting, held)
  return waiting < MOST_WAITING and (held == 0 or waiting + held < MOST_TO_FINISH)
      and may_feed(batch.tenant, batch.max_queued, waiting)
end

local fed, skipped = 0, 0

local function feed(batch)
  local new = cjson.decode(redis.call('HGET', key('batch_requests', batch.id), batch.next))
  local secret = table.concat({args.nonce, batch.id, batch.round, batch.next}, ' ')
  new.status.id = string.format('video_%014x%s', now * 1000 + fed, redis.sha1hex(secret):sub(1, 18))
  new.status.item, new.download_token = batch.next, redis.sha1hex('token ' .. secret):sub(1, 32)
  save_job(accept_job(new))
  enter_job(batch, new.status)
  fed = fed + 1
end

local function has_time() return fed < MOST_FED and skipped < MOST_SKIPPED end

local ids = redis.call('ZRANGE', key('feeding'), 0, MOST_BATCHES - 1)
for _, id in ipairs(ids) do
  if not has_time() then break end
  local batch = load_batch(id)
  local first, waiting = batch.next, waiting_in(batch)
  local held = redis.call('ZINTERCARD', 2, key('batch_jobs', id), key('held'))
  while batch.next < batch.total and has_time() and has_room(batch, waiting, held) do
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
