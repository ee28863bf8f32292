#!lua flags=allow-oom
-- A job that was marked again while the janitor was at work stays marked. One that could not be tidied steps aside.

local POSTPONED_LEASES = 3

local litter = args.litter
if tonumber(redis.call('ZSCORE', key('litter'), litter.job)) ~= litter.mark then return verdict('done') end
redis.call('ZREM', key('litter'), litter.job)
if args.postpone then
  redis.call('ZADD', key('litter_postponed'), now + POSTPONED_LEASES * args.lease_ms, litter.job)
else
  redis.call('HDEL', key('discarded'), litter.job)
end
return verdict('done')
