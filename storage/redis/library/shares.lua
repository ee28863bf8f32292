-- How much of a bound one tenant may use.

-- Whether a tenant may come to hold `held` and leave `free`. It may have about nine times what it leaves, as in
-- actors/runtime/share.hpp. Without stored keys there is only one tenant, and it may have everything.
local function is_within_share(held, free)
  return free >= 0 and (held <= 1 + 9 * free or redis.call('EXISTS', key('keys')) == 0)
end

-- Adds to the counter `name`, and to the tenant's part of it. An earlier release keeps only the counter, so a part can
-- be out after an upgrade, until the counter is next 0.
local function count_bytes(name, tenant, bytes)
  if bytes == 0 then return end
  local total, parts = redis.call('INCRBY', key(name), bytes), key(name .. '_by_tenant')
  if total == 0 or total == bytes then redis.call('DEL', parts) end
  if redis.call('HINCRBY', parts, tenant, bytes) <= 0 then redis.call('HDEL', parts, tenant) end
end

-- Whether the tenant may add so many bytes to that counter.
local function has_room_for_bytes(name, tenant, bytes)
  local total = tonumber(redis.call('GET', key(name)) or 0)
  local held = math.min(total, tonumber(redis.call('HGET', key(name .. '_by_tenant'), tenant) or 0))
  return is_within_share(held + bytes, args.max_bytes - total - bytes)
end
