#!lua flags=no-writes
-- Uses: packs.
-- Some of a job's events, from the `first` on, since one that waits out an outage may have any number. A pack has all.

local history = key('history', args.job)
local packed = redis.call('EXISTS', history) == 0 and packed_job(args.job)
if packed then return '{"all":' .. pack_mark(packed.pack) .. line_mark('history') .. '}' end
return '{"some":' .. json_list(redis.call('LRANGE', history, args.first, args.first + args.count - 1)) .. '}'
