#!lua flags=no-writes
-- Uses: jobs.

local id = redis.call('SRANDMEMBER', key('video', args.tenant, args.sha256))
if id and load_job(id) then return with_job('done', id) end

-- Its caller compares the whole checksum.
local index, score = video_index(video_digest(args.tenant, args.sha256))
for _, place in ipairs(redis.call('ZRANGEBYSCORE', index, score, score, 'LIMIT', 0, 4)) do
  local job = packed_at(tonumber(place))
  if job.tenant == args.tenant then return with_job('done', job.id) end
end
return verdict('missing')
