#!lua flags=allow-oom
-- Uses: jobs, endings.
-- A cancelled job is final at once. Its fence is gone, so whoever is running it can neither publish nor retry it.

local job = own_job()
if not job then return verdict('missing') end
if not ended(job) then cancel_job(job) end
return with_job('done', job.id)
