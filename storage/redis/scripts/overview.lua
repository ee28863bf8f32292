#!lua flags=no-writes
-- Uses: fleet.

local waiting, held = redis.call('ZCARD', key('waiting')), redis.call('ZCARD', key('held'))
return encode_with({
  now = now,
  waiting = waiting,
  running = redis.call('ZCARD', key('live')) - waiting - held,
  held = held,
  leader = leader().deadline > now and leader().holder or '',
  paused = paused(),
}, {fleet = fleet_json({args.group})})
