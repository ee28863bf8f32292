#!lua flags=allow-oom
-- Uses: jobs, sessions.

if not owns_session() then return verdict('stale') end
redis.call('DEL', key('session', args.claim.id))
redis.call('ZREM', key('sessions'), args.claim.id)
redis.call('ZREM', key('session_line'), args.claim.id)
discard_objects(args.claim.id, 'the session ended')
return verdict('done')
