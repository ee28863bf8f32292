#!lua flags=no-writes
-- All keys, unless the caller already has this revision of them.

local revision = redis.call('GET', key('keys_revision')) or ''
if revision == args.known then return cjson.encode({revision = revision}) end
local keys = redis.call('HVALS', key('keys'))
return '{"revision":"' .. revision .. '","keys":[' .. table.concat(keys, ',') .. ']}'
