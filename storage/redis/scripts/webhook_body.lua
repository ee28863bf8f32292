#!lua flags=allow-oom
-- Uses: packs.
-- The first body to be offered, in ARGV[3], is the one that every delivery carries. Until then there is only the job.

local record = key('webhook', args.job)
if ARGV[3] ~= '' and redis.call('HDEL', record, 'job') == 1 then redis.call('HSET', record, 'body', ARGV[3]) end
local job, body, pack = unpack(redis.call('HMGET', record, 'job', 'body', 'pack'))
if job then return '{"job":' .. job .. '}' end
pack = not body and (pack or (packed_job(args.job) or {}).pack)
return '{"body":' .. (pack and pack_mark(pack) .. line_mark('webhook_body') or cjson.encode(body or '')) .. '}'
