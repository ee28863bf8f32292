#!lua
-- Uses: kept.
-- Before an asset's object is written, says whether it could be added. Once it is `written`, adds it.

local asset, tenant = args.asset, args.tenant
local function answer(outcome, found)
  if args.written and (not found or found.object.key ~= asset.object.key) then doom(asset.object.key, now) end
  return cjson.encode({outcome = outcome, asset = found, used = asset_bytes_used(tenant, asset.api_key)})
end

-- Uploads with the same idempotency key have the same id.
local repeated = load_asset(tenant, asset.id)
if repeated then
  local is_same = repeated.object.sha256 == asset.object.sha256 and repeated.name == asset.name
  return answer(is_same and 'added' or 'id_taken', repeated)
end
local earlier = asset.name ~= '' and load_asset(tenant, asset.name)
if earlier then return answer(earlier.object.sha256 == asset.object.sha256 and 'added' or 'name_taken', earlier) end
if redis.call('HLEN', key('assets', tenant)) >= args.most then return answer('too_many') end
if args.quota > 0 and asset_bytes_used(tenant, asset.api_key) + asset.object.bytes > args.quota then
  return answer('over_quota')
end
if not args.written then
  doom(asset.object.key, now + DAY_MS)
  return answer('expected')
end
if not rescue(asset.object.key) then return answer('too_late') end

asset.version, asset.created_at = RECORD_VERSION, now
asset.sequence = redis.call('INCR', key('asset_sequence'))
redis.call('HSET', key('assets', tenant), asset.id, cjson.encode(asset))
redis.call('ZADD', key('asset_order', tenant), asset.sequence, asset.id)
if asset.name ~= '' then redis.call('HSET', key('asset_names', tenant), asset.name, asset.id) end
redis.call('HINCRBY', key('asset_bytes', tenant), asset.api_key, asset.object.bytes)
return answer('added', asset)
