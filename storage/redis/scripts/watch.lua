#!lua flags=allow-oom
-- Uses: jobs.
-- Asks for a job's previews for a while. The verdict is 'watched' if somebody already had.

local WATCH_MS = 10000

local job = own_job()
if not job then return verdict('missing') end
if job.state ~= 'waiting' and job.state ~= 'running' then return with_job('done', job.id) end
local left_ms = redis.call('PTTL', key('watched', job.id))
if left_ms < WATCH_MS * 3 / 4 then redis.call('SET', key('watched', job.id), '', 'PX', WATCH_MS) end
if left_ms < 0 then hint_holder(job) end
return with_job(left_ms < 0 and 'done' or 'watched', job.id)
