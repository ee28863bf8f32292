#!lua flags=allow-oom
-- Uses: webhooks.
-- With `replay`, it is sent again now, and its retries start afresh.

local webhook = load_webhook(args.job)
if not webhook or webhook.tenant ~= (args.tenant or webhook.tenant) then return '{}' end
if args.replay then
  webhook.state, webhook.due_at, webhook.tries, webhook.claim = 'pending', now, 0, nil
  save_webhook(webhook)
  hint('webhook', webhook.job)
end
return cjson.encode({webhooks = {webhook}})
