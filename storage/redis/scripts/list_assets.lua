#!lua flags=no-writes
-- Uses: kept.
-- A page of a tenant's assets, and one more if there is one.

local index = key('asset_order', args.tenant)
local rank = -1
if args.after then rank = redis.call(args.ascending and 'ZRANK' or 'ZREVRANK', index, args.after) end
if not rank then return cjson.encode({lost_place = true}) end

local assets = {}
for i, id in ipairs(redis.call(args.ascending and 'ZRANGE' or 'ZREVRANGE', index, rank + 1, rank + 1 + args.limit)) do
  assets[i] = load_asset(args.tenant, id)
end
return cjson.encode({assets = assets, used = asset_bytes_used(args.tenant, args.api_key)})
