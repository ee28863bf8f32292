#!lua flags=no-writes
-- Uses: batches.

local from, index, ids = args.after and '(' .. args.after, key('batches', args.tenant)
if args.ascending then
  ids = redis.call('ZRANGEBYLEX', index, from or '-', '+', 'LIMIT', 0, args.limit)
else
  ids = redis.call('ZREVRANGEBYLEX', index, from or '+', '-', 'LIMIT', 0, args.limit)
end

local batches = {}
for _, id in ipairs(ids) do batches[#batches + 1] = batch_json(load_batch(id)) end
return '[' .. table.concat(batches, ',') .. ']'
