-- Objects that belong to no job: assets and the files of LoRAs. Each is listed in 'doomed', with the time when the
-- janitor may remove it, from before it is written until a record names it, and again once none does.

local DAY_MS = WEEK_MS / 7

local function doom(object, time) redis.call('ZADD', key('doomed'), time, object) end

-- False if its upload took so long that the janitor may be at it.
local function rescue(object)
  if tonumber(redis.call('ZSCORE', key('doomed'), object) or 0) <= now then return false end
  redis.call('ZREM', key('doomed'), object)
  return true
end

local function load_asset(tenant, id_or_name)
  local id = redis.call('HGET', key('asset_names', tenant), id_or_name) or id_or_name
  local text = redis.call('HGET', key('assets', tenant), id)
  local asset = text and cjson.decode(text)
  if asset and asset.version ~= RECORD_VERSION then error({err = 'NEWER asset ' .. id}) end
  return asset
end

local function asset_bytes_used(tenant, api_key)
  return tonumber(redis.call('HGET', key('asset_bytes', tenant), api_key) or 0)
end
