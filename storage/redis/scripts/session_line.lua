#!lua flags=no-writes
-- Busy sessions have the score 0, and waiting ones about the time at which they came.

return cjson.encode({
  ahead = redis.call('ZRANK', key('session_line'), args.id) or redis.call('ZCARD', key('session_line')),
  waiting = redis.call('ZCOUNT', key('session_line'), 1, '+inf'),
})
