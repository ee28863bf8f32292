#!lua flags=no-writes
-- Uses: packs.

local packed = packed_job(args.job)
if packed then return pack_mark(packed.pack) .. line_mark('webhook') end
return redis.call('HGET', key('job', args.job), 'webhook') or 'null'
