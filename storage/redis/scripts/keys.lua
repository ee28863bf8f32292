#!lua flags=no-writes
-- The keys that have changed since the caller's revision. If the log does not lead back to that, a slice of all of
-- them, from the `cursor` on.

local SLICE = 100

local revision = redis.call('GET', key('keys_revision')) or ''

-- The chain breaks at a change that was not logged, and never reaches a revision that Redis has lost.
local function changed_keys()
  local keys, reached = {}, revision
  while reached ~= args.known do
    local text = redis.call('LINDEX', key('key_changes'), #keys)
    local change = text and cjson.decode(text)
    local record = change and change.after == reached and redis.call('HGET', key('keys'), change.id)
    if not record then return end
    keys[#keys + 1], reached = record, change.before
  end
  return keys
end

local changed = args.known and changed_keys()
local keys, cursor, fields = changed or {}, '0', {}
if not changed then cursor, fields = unpack(redis.call('HSCAN', key('keys'), args.cursor, 'COUNT', SLICE)) end
for i = 2, #fields, 2 do keys[#keys + 1] = fields[i] end
return string.format('{"revision":"%s","cursor":"%s","only_changes":%s,"keys":[', revision, cursor, tostring(changed ~= nil))
    .. table.concat(keys, ',') .. ']}'
