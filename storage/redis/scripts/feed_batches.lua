#!lua flags=allow-oom
-- Uses: accepting, batches, cancelling.
-- Makes jobs of the next requests of a few batches, in turn.

local MOST_BATCHES, MOST_WAITING = 20, 64
-- GPUs can outrun the finishers, and each job that waits for those has a master in the store.
local MOST_TO_FINISH = 16

local function has_room(batch, waiting, held)
  return waiting < MOST_WAITING and (held == 0 or waiting + held < MOST_TO_FINISH)
      and may_feed(batch.tenant, batch.max_queued, waiting)
end

local fed = 0

local function feed(batch)
  local new = cjson.decode(read_field(key('batch_requests', batch.id), batch.next))
  local secret = table.concat({args.nonce, batch.id, batch.round, batch.next}, ' ')
  new.status.id = string.format('video_%014x%s', now * 1000 + fed, redis.sha1hex(secret):sub(1, 18))
  new.status.item, new.download_token = batch.next, redis.sha1hex('token ' .. secret):sub(1, 32)
  save_job(accept_job(new))
  enter_job(batch, new.status)
  fed = fed + 1
end

local function feed_some(batch)
  local first, waiting = batch.next, waiting_in(batch)
  local held = redis.call('ZINTERCARD', 2, key('batch_jobs', batch.id), key('held'))
  while batch.next < batch.total and (has_budget() or batch.next == first) and has_room(batch, waiting, held) do
    if not load_item(batch, batch.next) then
      feed(batch)
      waiting = waiting + 1
    end
    batch.next = batch.next + 1
  end
  if batch.next > first then save_batch(batch) end
  return batch.next > first
end

local ids = redis.call('ZRANGE', key('feeding'), 0, MOST_BATCHES - 1)
local moved, had_turn = false, {}
for _, id in ipairs(ids) do
  if not has_budget() then break end
  local batch = load_batch(id)
  if is_cancelling(batch) then go_on_cancelling(id) end
  had_turn[id] = is_cancelling(batch) or feed_some(batch)
  moved = moved or had_turn[id]
end

-- A batch goes to the back when it has had a turn, or when others are waiting for one.
local others_wait = #ids == MOST_BATCHES or not has_budget()
for _, id in ipairs(ids) do
  if had_turn[id] or (had_turn[id] == false and others_wait) then
    redis.call('ZADD', key('feeding'), 'XX', next_change(), id)
  end
end
return cjson.encode({more = moved and not has_budget()})
