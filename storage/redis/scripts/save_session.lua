#!lua flags=allow-oom
-- Uses: sessions.
-- ARGV[3] is the session's state. With a secret, the session is new.

local id = args.claim.id
if args.secret and redis.call('EXISTS', key('session', id)) == 0 then
  redis.call('HSET', key('session', id), 'version', RECORD_VERSION, 'owner', args.claim.owner, 'secret', args.secret)
end
if not owns_session() then return verdict('stale') end

if ARGV[3] ~= '' then redis.call('HSET', key('session', id), 'state', ARGV[3]) end
redis.call('ZADD', key('sessions'), now + args.hold_ms, id)
if args.demand == 'none' then
  redis.call('ZREM', key('session_line'), id)
else
  redis.call('ZADD', key('session_line'), 'LT', args.demand == 'busy' and 0 or now, id)
end
return verdict('done')
