#!lua flags=no-writes
-- Uses: jobs.
-- The job that an idempotency key names, and the digest that it was submitted with.

local id = redis.call('GET', key('idempotency', args.idempotency_key))
local job = id and load_job(id)
if not job then return verdict('missing') end
require_confirmed() -- This answer acknowledges the job.
local digest = redis.call('HGET', key('job', id), 'digest') .. (job.digest_rest or '')
return '{"job":' .. job_json(id) .. ',"digest":' .. cjson.encode(digest) .. '}'
