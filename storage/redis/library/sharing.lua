-- Uses: kept.
-- Inputs that several jobs name, such as the takes of one picture. 'shared' counts who holds each.

-- False if the janitor may be at one of them.
local function can_hold(objects)
  for _, object in ipairs(objects or {}) do
    local held = redis.call('HEXISTS', key('shared'), object) == 1
    if not held and tonumber(redis.call('ZSCORE', key('doomed'), object) or 0) <= now then return false end
  end
  return true
end

local function hold(objects)
  for _, object in ipairs(objects or {}) do
    if redis.call('HINCRBY', key('shared'), object, 1) == 1 then redis.call('ZREM', key('doomed'), object) end
  end
end

local function let_go(objects)
  for _, object in ipairs(objects or {}) do
    if redis.call('HINCRBY', key('shared'), object, -1) <= 0 then
      redis.call('HDEL', key('shared'), object)
      doom(object, now)
    end
  end
end
