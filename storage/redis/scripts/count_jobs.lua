#!lua flags=no-writes
-- Uses: census.

local states = {waiting = redis.call('ZCARD', key('waiting')), running = redis.call('ZCARD', key('running'))}
for _, state in ipairs(HELD_STATES) do states[state] = redis.call('SCARD', key('in_state', state)) end
for _, state in ipairs(FINAL_STATES) do
  states[state] = redis.call('SCARD', key('in_state', state)) + (redis.call('HGET', key('packed_by_state'), state) or 0)
end
-- The sweep counts what an earlier release ended or deleted as it empties that release's index.
return cjson.encode({states = states, exact = redis.call('EXISTS', key('expiry')) == 0})
