#!lua flags=allow-oom
-- A job that was marked again while the janitor was at work stays marked. One that could not be tidied steps aside.

local POSTPONED_LEASES = 3

local cleanup = args.cleanup
if tonumber(redis.call('ZSCORE', key('litter'), cleanup.job)) ~= cleanup.mark then return verdict('done') end
redis.call('ZREM', key('litter'), cleanup.job)
if args.postpone then
  redis.call('ZADD', key('litter_postponed'), now + POSTPONED_LEASES * args.lease_ms, cleanup.job)
else
  redis.call('HDEL', key('discarded'), cleanup.job)
end
return verdict('done')
