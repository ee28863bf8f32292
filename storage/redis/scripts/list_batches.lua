#!lua flags=no-writes
-- Uses: batches.
-- A page of a tenant's batches. With no tenant, some of those that are in progress, of which the caller
-- already has `skip`.

local from, ids = args.after and '(' .. args.after
if not args.tenant then
  ids = redis.call('ZRANGEBYSCORE', key('feeding'), '-inf', '+inf', 'LIMIT', args.skip, args.limit)
elseif args.ascending then
  ids = redis.call('ZRANGEBYLEX', key('batches', args.tenant), from or '-', '+', 'LIMIT', 0, args.limit)
else
  ids = redis.call('ZREVRANGEBYLEX', key('batches', args.tenant), from or '+', '-', 'LIMIT', 0, args.limit)
end

local batches = {}
for _, id in ipairs(ids) do
  batches[#batches + 1] = batch_json(load_batch(id))
  if not has_budget() then break end
end
return '{"batches":' .. json_list(batches) .. ',"more":' .. tostring(#batches < #ids) .. '}'
