#!lua flags=no-writes
-- Some keys, from the `cursor` on, unless the caller already has this revision of them.

local SLICE = 100

local revision = redis.call('GET', key('keys_revision')) or ''
if revision == args.known then return cjson.encode({revision = revision, cursor = '0'}) end
local cursor, fields = unpack(redis.call('HSCAN', key('keys'), args.cursor, 'COUNT', SLICE))
local keys = {}
for i = 2, #fields, 2 do keys[#keys + 1] = fields[i] end
return '{"revision":"' .. revision .. '","cursor":"' .. cursor .. '","keys":[' .. table.concat(keys, ',') .. ']}'
