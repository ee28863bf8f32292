-- A job carries its key's weight and limits, so that the scheduler need not know of keys.

-- As they are now. A batch or a sequence may have been ordered before they were edited.
local function allowance_of(key_id)
  local text = key_id and redis.call('HGET', key('keys'), key_id)
  return text and cjson.decode(text).allowance
end
