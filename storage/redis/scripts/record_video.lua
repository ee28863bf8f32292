#!lua flags=allow-oom
-- Uses: jobs, endings, accepting, sessions.
-- Makes a finished job of a live session's joined video. ARGV[3] is its request.

local job = args.status
if not owns_session() then return verdict('stale') end
if peek_job(job.id) then return verdict('done') end

local lease = args.lease
args.lease = nil
args.request = ARGV[3]
accept_job(args)
args.lease, job.granted_at = lease, now
-- Its id is as old as its session, which an outage may have left unrecorded. A list by date looks a day either way.
local named_at = tonumber(job.id:match('^video_(' .. ('%x'):rep(14) .. ')') or '', 16)
if named_at then job.created_at = math.min(now, math.floor(named_at / 1000) + DAY_MS) end
-- The ledger has its segments' time already.
job.gpu_seconds = tonumber(redis.call('HGET', key('session', args.claim.id), 'gpu_ms') or 0) / 1000
redis.call('HDEL', key('session', args.claim.id), 'gpu_ms')
log_event(job, 'recorded')
end_job(job, 'succeeded')
return verdict('done')
