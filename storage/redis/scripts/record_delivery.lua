#!lua flags=allow-oom
-- Uses: figures, webhooks.

local LOG_LENGTH = 50

local webhook = load_webhook(args.job)
if not webhook or webhook.claim ~= args.claim then return verdict('stale') end

args.delivery.at = now
table.insert(webhook.log, args.delivery)
if #webhook.log > LOG_LENGTH then table.remove(webhook.log, 1) end
webhook.claim, webhook.tries, webhook.state = nil, webhook.tries + 1, args.state
webhook.due_at = args.state == 'pending' and now + args.delay_ms or 0
tally('deliveries', args.state)
save_webhook(webhook)
return verdict('done')
