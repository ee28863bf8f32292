#!lua flags=no-writes
-- Uses: budget.
-- The ids of a tenant's jobs that may have a status, for when few of its many jobs do. It reads one slice of 'live' or
-- 'ended'. A job only ever moves towards the end of those, or from 'ended' to the packs, so none is missed.

local SLICE = 1500

local index = key(args.status == 'failed' and 'ended' or 'live')
local page = redis.call('ZRANGEBYSCORE', index, '(' .. args.cursor, '+inf', 'LIMIT', 0, SLICE)
local ids = {}
for i, listed in ipairs(page[1] and redis.call('ZMSCORE', key('tenant', args.tenant), unpack(page)) or {}) do
  ids[#ids + 1] = listed and page[i] or nil
end
if #page == SLICE then return cjson.encode({ids = ids, cursor = redis.call('ZSCORE', index, page[SLICE])}) end
if args.status ~= 'failed' then return cjson.encode({ids = ids}) end

-- These all match, so a page seldom needs more of them. Beyond the `last`, there are others.
local failures = ids_after(key('packed_failures', args.tenant), args.after, args.ascending, args.limit + 1)
for _, id in ipairs(failures) do ids[#ids + 1] = id end
return cjson.encode({ids = ids, last = failures[args.limit + 1]})
