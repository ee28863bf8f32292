#!lua flags=no-writes
-- Uses: groups.

local waiting = redis.call('ZCARD', key('waiting'))
return cjson.encode({
  now = now,
  waiting = waiting,
  running = redis.call('ZCARD', key('live')) - waiting,
  leader = leader().deadline > now and leader().holder or '',
  groups = judged_groups(),
  paused = paused(),
})
