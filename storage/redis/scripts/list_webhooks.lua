#!lua flags=no-writes
-- Uses: webhooks.

local webhooks = {}
local from = args.after and '(' .. args.after or '+'
for _, id in ipairs(redis.call('ZREVRANGEBYLEX', key('webhooks'), from, '-', 'LIMIT', 0, args.limit)) do
  webhooks[#webhooks + 1] = load_webhook(id)
end
return cjson.encode({webhooks = webhooks})
