#!lua flags=no-writes
-- Uses: batches.
-- A batch, and `count` of its items from the `first` on, or as many as the budget allows.

local batch = own_batch(args.batch)
if not batch then
  require_confirmed()
  return verdict('missing')
end

local items = {}
for index = args.first, math.min(args.first + args.count, batch.total) - 1 do
  local item = load_item(batch, index) or {state = batch.state == 'cancelled' and 'cancelled' or 'waiting'}
  if not item.state then item.state = status_of(load_job(item.video)) == 'queued' and 'waiting' or 'running' end
  item.index = index
  items[#items + 1] = item
  if not has_budget() then break end
end
return '{"verdict":"done","batch":' .. batch_json(batch) .. ',"items":' .. cjson.encode(items) .. '}'
