#!lua flags=allow-oom
-- Needs no replica: a term that is lost is campaigned for again.
-- Takes or keeps the scheduler's term. A duration of 0 resigns it.

local current = leader()
if current.holder ~= args.holder then
  if now < current.deadline then return verdict('deposed') end
  current.holder, current.term = args.holder, current.term + 1
end
current.version, current.deadline = RECORD_VERSION, now + args.duration_ms
redis.call('SET', key('leader'), cjson.encode(current))
return cjson.encode({verdict = 'done', number = current.term})
