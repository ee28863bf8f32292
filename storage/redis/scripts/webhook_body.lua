#!lua flags=allow-oom
-- The first body to be offered, in ARGV[3], is the one that every delivery carries. Until then there is only the job.

local record = key('webhook', args.job)
if ARGV[3] ~= '' and redis.call('HDEL', record, 'job') == 1 then redis.call('HSET', record, 'body', ARGV[3]) end
local job, body = unpack(redis.call('HMGET', record, 'job', 'body'))
return job and '{"job":' .. job .. '}' or cjson.encode({body = body or ''})
