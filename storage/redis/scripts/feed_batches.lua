#!lua flags=allow-oom
-- Uses: accepting, batches, cancelling, spending.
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
  if spent_budget(batch.key) then return false end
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

local turns = due_in_turn('feeding', MOST_BATCHES)
local has_all = #turns == redis.call('ZCARD', key('feeding'))
local moved, had_turn = false, {}
for _, turn in ipairs(turns) do
  if not has_budget() then break end
  local batch = load_batch(turn.id)
  if is_cancelling(batch) then go_on_cancelling(turn.id) end
  had_turn[turn] = is_cancelling(batch) or feed_some(batch)
  moved = moved or had_turn[turn]
end

-- A batch goes to the back when it has had a turn, or when others are waiting for one.
local others_wait = not has_all or not has_budget()
for _, turn in ipairs(turns) do
  local goes_back = had_turn[turn] or (had_turn[turn] == false and others_wait)
  if goes_back and redis.call('ZSCORE', key('feeding'), turn.id) then end_turn('feeding', turn.tenant, turn.id, now) end
end
return cjson.encode({more = moved and not has_budget()})
