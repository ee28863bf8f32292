#!lua flags=no-writes
-- Uses: budget.
-- A slice of one of library/ledger.lua's hashes or sets, as text. With a metadata `name`, also the number that it has in
-- `names` at this instant, by which the slice's rows are to be read.

local items, cursor = {}, args.cursor
repeat
  local page = redis.call(args.is_set and 'SSCAN' or 'HSCAN', key(args.key), cursor, 'COUNT', 50)
  cursor = page[1]
  for _, text in ipairs(page[2]) do
    items[#items + 1] = text
    spend(#text + 20)
  end
until cursor == '0' or not has_budget()
return cjson.encode({
  items = items,
  cursor = cursor,
  number = args.name and tonumber(redis.call('HGET', key(args.names), args.name) or 0),
})
