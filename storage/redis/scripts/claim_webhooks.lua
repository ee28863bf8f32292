#!lua flags=allow-oom
-- Uses: shares, webhooks.
-- Keeps the sender's claims on the webhooks that it is sending, and claims more that are due. A claim only puts off
-- the due time, so a webhook whose sender dies is sent again. While it answers `more`, it is to be called again.

local OVER_SHARE_MS = 1000

-- The sender may have hundreds, so only those that are renewed are decoded.
local sending, by_tenant, renewed = {}, {}, 0
for _, id in ipairs(args.sending) do
  local status = redis.call('HGET', key('webhook', id), 'status') or ''
  local endpoint, tenant = status:match('"endpoint":"(%x+)"'), status:match('"tenant":"([^"]*)"')
  if endpoint then
    sending[endpoint], by_tenant[tenant] = (sending[endpoint] or 0) + 1, (by_tenant[tenant] or 0) + 1
    local due_at = tonumber(redis.call('ZSCORE', key('outbox', endpoint), id))
    local webhook = due_at and due_at < now + args.lease_ms * 3 / 4 and has_budget() and load_webhook(id)
    if webhook and webhook.claim then
      webhook.due_at, renewed = now + args.lease_ms, renewed + 1
      save_webhook(webhook)
    end
  end
end

local claimed = {}
for _, endpoint in ipairs(redis.call('ZRANGEBYSCORE', key('outbox'), '-inf', now, 'LIMIT', 0, 1000)) do
  if #claimed == args.limit or not has_budget() then break end
  local room = math.min(args.per_endpoint - (sending[endpoint] or 0), args.limit - #claimed)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('outbox', endpoint), '-inf', now, 'LIMIT', 0, math.max(room, 0))) do
    local webhook = has_budget() and load_webhook(id)
    if webhook then
      local held = (by_tenant[webhook.tenant] or 0) + 1
      if not is_within_share(held, args.limit - #claimed - 1) then
        -- Or a tenant with very many dead endpoints would hide the others behind them.
        redis.call('ZADD', key('outbox'), now + OVER_SHARE_MS, endpoint)
        break
      end
      by_tenant[webhook.tenant] = held
      webhook.claim, webhook.due_at = args.nonce, now + args.lease_ms
      save_webhook(webhook)
      table.insert(claimed, webhook)
    end
  end
end
return cjson.encode({webhooks = claimed, more = renewed + #claimed > 0 and not has_budget()})
