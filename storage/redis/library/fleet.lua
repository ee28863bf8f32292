-- Uses: groups, pieces.
-- Groups' records for those who only read them. They stay text, which is quicker than to decode and encode them.

-- Pieces of JSON with all of a small fleet. Of a large one it has the groups that are `named`, and any `page`.
local function read_fleet(named, page)
  local fleet, records = {version = RECORD_VERSION, size = redis.call('HLEN', key('groups')), weights = {}}, {}
  if fleet.size <= GROUPS_AT_ONCE then
    records = redis.call('HVALS', key('groups'))
  elseif page then
    records, fleet.next_page = group_page(page)
    fleet.page_size = #records
  end
  local read = {}
  for _, text in ipairs(records) do read[text] = true end
  for _, id in ipairs(named) do
    local text = redis.call('HGET', key('groups'), id)
    if text and not read[text] then table.insert(records, text) end
  end

  for _, profile in ipairs(redis.call('HKEYS', key('weights'))) do fleet.weights[profile] = profile_weights(profile) end
  fleet.drained_hosts = #records > 0 and redis.call('HKEYS', key('drained_hosts')) or nil
  return object_with(fleet, {records = array_of(records)})
end
