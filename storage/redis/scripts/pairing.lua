#!lua flags=allow-oom
-- This Redis's side of storage/jobs/pairing.hpp.

local CALLS_REMEMBERED = 100

local settled = key('settled')

local function set_flag(name, on)
  if on then redis.call('HSET', settled, name, 1) else redis.call('HDEL', settled, name) end
end

local change = args.change
if change and (args.replace or (redis.call('HGET', settled, 'identity') or change.identity) == change.identity) then
  redis.call('HSET', settled, 'identity', change.identity, 'store', change.store)
  set_flag('store_unmarked', change.unmarked)
  if change.copy or args.replace then set_flag('copy', change.copy) end
end
if args.call then
  redis.call('LPUSH', key('roll_calls'), args.call)
  redis.call('LTRIM', key('roll_calls'), 0, CALLS_REMEMBERED - 1)
end

local identity, store, unmarked, copy = unpack(redis.call('HMGET', settled, 'identity', 'store', 'store_unmarked', 'copy'))
return cjson.encode({
  identity = identity or '',
  store = store or '',
  unmarked = unmarked ~= false,
  copy = copy ~= false,
  changes = tonumber(redis.call('GET', key('changes')) or 0),
  own_call = args.heard and redis.call('LPOS', key('roll_calls'), args.heard) ~= false,
})
