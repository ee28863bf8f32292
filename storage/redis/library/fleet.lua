-- Uses: groups, pieces.
-- Groups' records for those who only read them. They stay text, which is quicker than to decode and encode them.

-- Pieces of JSON with all of a small fleet. Of a large one it has the groups that are `named`, and any `page`.
local function read_fleet(named, page, with_details)
  local fleet = {version = RECORD_VERSION, size = redis.call('HLEN', key('groups')), weights = {}}
  local records, ids, details = {}, {}, {}
  if fleet.size <= GROUPS_AT_ONCE then
    records, ids = redis.call('HVALS', key('groups')), redis.call('HKEYS', key('groups'))
  elseif page then
    records, fleet.next_page, ids = group_page(page)
    fleet.page_size = #records
  end
  local read = {}
  for _, id in ipairs(ids) do read[id] = true end
  for _, id in ipairs(named) do
    local text = not read[id] and redis.call('HGET', key('groups'), id)
    if text then records[#records + 1], ids[#ids + 1] = text, id end
  end
  for i, id in ipairs(with_details and ids or {}) do details[i] = redis.call('GET', key('group_details', id)) or '{}' end

  for _, profile in ipairs(redis.call('HKEYS', key('weights'))) do fleet.weights[profile] = profile_weights(profile) end
  fleet.drained_hosts = #records > 0 and redis.call('HKEYS', key('drained_hosts')) or nil
  return object_with(fleet, {records = array_of(records), details = array_of(details)})
end
