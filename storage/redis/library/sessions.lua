-- A live session's fence.

local function owns_session() return redis.call('HGET', key('session', args.claim.id), 'owner') == args.claim.owner end
