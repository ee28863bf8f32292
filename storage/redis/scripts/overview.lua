#!lua flags=no-writes
-- Uses: groups.

local waiting, held = redis.call('ZCARD', key('waiting')), redis.call('ZCARD', key('held'))
return cjson.encode({
  now = now,
  waiting = waiting,
  running = redis.call('ZCARD', key('live')) - waiting - held,
  held = held,
  leader = leader().deadline > now and leader().holder or '',
  groups = judged_groups(),
  paused = paused(),
})
