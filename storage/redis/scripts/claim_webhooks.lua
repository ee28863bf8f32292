#!lua flags=allow-oom
-- Uses: webhooks.
-- Keeps the sender's claims on the webhooks that it is sending, and claims more that are due. A claim only puts off
-- the due time, so a webhook whose sender dies is sent again.

local sending = {}
for _, id in ipairs(args.sending) do
  local webhook = load_webhook(id)
  if webhook then
    sending[webhook.endpoint] = (sending[webhook.endpoint] or 0) + 1
    if webhook.claim and webhook.due_at < now + args.lease_ms * 3 / 4 then
      webhook.due_at = now + args.lease_ms
      save_webhook(webhook)
    end
  end
end

local claimed = {}
for _, endpoint in ipairs(redis.call('ZRANGEBYSCORE', key('outbox'), '-inf', now, 'LIMIT', 0, 1000)) do
  local room = math.min(args.per_endpoint - (sending[endpoint] or 0), args.limit - #claimed)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('outbox', endpoint), '-inf', now, 'LIMIT', 0, math.max(room, 0))) do
    local webhook = load_webhook(id)
    if webhook then
      webhook.claim, webhook.due_at = args.nonce, now + args.lease_ms
      save_webhook(webhook)
      table.insert(claimed, webhook)
    end
  end
end
return cjson.encode({webhooks = claimed})
