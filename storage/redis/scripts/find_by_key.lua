#!lua flags=no-writes
-- Uses: jobs.
-- The job that an idempotency key names, and the digest that it was submitted with.

local id = redis.call('GET', key('idempotency', args.idempotency_key))
if not id or not load_job(id) then return verdict('missing') end
require_confirmed() -- This answer acknowledges the job.
return '{"job":' .. job_json(id) .. ',"digest":' .. cjson.encode(redis.call('HGET', key('job', id), 'digest')) .. '}'
