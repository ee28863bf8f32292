-- Lines in which tenants take turns, so that one's backlog is never in another's way. Each tenant has its entries in
-- LINE:TENANT, by when they are due. turns:LINE has the tenants, by since when they have waited with an entry that is due.

local function note_first_due(line, tenant)
  local first = tonumber(redis.call('ZRANGE', key(line, tenant), 0, 0, 'WITHSCORES')[2])
  if not first then
    redis.call('ZREM', key('turns', line), tenant)
  elseif first > now then
    redis.call('ZADD', key('turns', line), first, tenant)
  else
    -- Ahead of any tenant that has its turn in this millisecond.
    redis.call('ZADD', key('turns', line), 'LT', now - 1, tenant)
  end
end

local function put_in_line(line, tenant, id, due_at)
  redis.call('ZADD', key(line, tenant), due_at, id)
  note_first_due(line, tenant)
end

-- Only if it is in the line, and due later.
local function bring_forward(line, tenant, id, due_at)
  if redis.call('ZADD', key(line, tenant), 'XX', 'LT', 'CH', due_at, id) == 1 then note_first_due(line, tenant) end
end

local function leave_line(line, tenant, id)
  if redis.call('ZREM', key(line, tenant), id) == 1 then note_first_due(line, tenant) end
end

-- Up to `most` entries that are due, as pairs of a tenant and an id, and as many of each tenant whose turn is near.
local function due_in_turn(line, most)
  local due, tenants = {}, redis.call('ZRANGEBYSCORE', key('turns', line), '-inf', now, 'LIMIT', 0, most)
  for _, tenant in ipairs(tenants) do
    local ids = redis.call('ZRANGEBYSCORE', key(line, tenant), '-inf', now, 'LIMIT', 0, math.floor(most / #tenants))
    for _, id in ipairs(ids) do due[#due + 1] = {tenant = tenant, id = id} end
  end
  return due
end

-- The entry is next due at `due_at`, and its tenant goes behind the others.
local function end_turn(line, tenant, id, due_at)
  put_in_line(line, tenant, id, due_at)
  redis.call('ZADD', key('turns', line), 'GT', now, tenant)
end
