#!lua flags=no-writes
-- Uses: fleet.

local waiting, held = redis.call('ZCARD', key('waiting')), redis.call('ZCARD', key('held'))
local overview = {
  now = now,
  waiting = waiting,
  running = redis.call('ZCARD', key('live')) - waiting - held,
  held = held,
  leader = leader().deadline > now and leader().holder or '',
  paused = paused(),
}
return joined_text(object_with(overview, {fleet = read_fleet({args.group}, nil, true)}))
