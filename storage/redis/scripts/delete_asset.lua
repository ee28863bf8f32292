#!lua flags=allow-oom
-- Uses: kept.

local asset = load_asset(args.tenant, args.id_or_name)
if not asset then return '{}' end
redis.call('HDEL', key('assets', args.tenant), asset.id)
redis.call('HDEL', key('asset_names', args.tenant), asset.name)
redis.call('ZREM', key('asset_order', args.tenant), asset.id)
redis.call('HINCRBY', key('asset_bytes', args.tenant), asset.api_key, -asset.object.bytes)
doom(asset.object.key, now)
return cjson.encode({asset = asset})
