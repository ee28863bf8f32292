#!lua flags=no-writes
-- Uses: webhooks.

local webhooks = {}
local function answer(rest) return '{"webhooks":' .. json_list(webhooks) .. rest .. '}' end

local from = args.after and '(' .. args.after or '+'
for _, id in ipairs(redis.call('ZREVRANGEBYLEX', key('webhooks'), from, '-', 'LIMIT', 0, args.limit)) do
  local _, text = load_webhook(id)
  webhooks[#webhooks + 1] = text
  if not has_budget() then return answer(',"next":' .. cjson.encode(id)) end
end
return answer('')
