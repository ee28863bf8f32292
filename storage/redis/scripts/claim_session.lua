#!lua flags=allow-oom
-- Gives a session a new owner: the one named, for its client, or else any whose hold has run out.

local candidates = args.id and {args.id} or redis.call('ZRANGEBYSCORE', key('sessions'), '-inf', now, 'LIMIT', 0, 100)
for _, id in ipairs(candidates) do
  local version, secret, state = unpack(redis.call('HMGET', key('session', id), 'version', 'secret', 'state'))
  if tonumber(version) == RECORD_VERSION and (not args.id or secret == args.secret) then
    redis.call('HSET', key('session', id), 'owner', args.owner)
    if not args.id then redis.call('HDEL', key('session', id), 'secret') end
    redis.call('ZADD', key('sessions'), now + args.hold_ms, id)
    hint_session(id, 'owner')
    return cjson.encode({verdict = 'done', id = id, state = state})
  end
end
return verdict('missing')
