-- Uses: jobs.
-- Webhooks. Each endpoint, a host and port, has a queue of its own, so that a dead one's backlog is never in another's way.

local function load_webhook(id)
  local text = read_field(key('webhook', id), 'status')
  local webhook = text and cjson.decode(text)
  if webhook and webhook.version <= PACKED_VERSION then return webhook, text end
end

local function save_webhook(webhook)
  redis.call('HSET', key('webhook', webhook.job), 'status', cjson.encode(webhook))
  local queue = key('outbox', webhook.endpoint)
  if webhook.state == 'pending' then
    redis.call('ZADD', queue, webhook.due_at, webhook.job)
    redis.call('ZREM', key('webhook_expiry'), webhook.job)
  else
    redis.call('ZREM', queue, webhook.job)
    redis.call('ZADD', key('webhook_expiry'), now + webhook.retention_ms, webhook.job)
  end
  local first_due = redis.call('ZRANGE', queue, 0, 0, 'WITHSCORES')[2]
  if first_due then
    redis.call('ZADD', key('outbox'), first_due, webhook.endpoint)
  else
    redis.call('ZREM', key('outbox'), webhook.endpoint)
  end
end

-- It takes a copy of its subject, a job or a batch, which may be deleted before the receiver is back.
local function queue_event(id, subject, copy, target)
  target = cjson.decode(target)
  redis.call('HSET', key('webhook', id), 'job', copy)
  redis.call('ZADD', key('webhooks'), 0, id)
  save_webhook({
    version = subject.version, job = id, tenant = subject.tenant, target = target, retention_ms = subject.retention_ms,
    endpoint = redis.sha1hex(target.url:lower():match('//[^/?#]*') or ''), state = 'pending', due_at = now, tries = 0, log = {},
  })
  hint('webhook', id)
end

local function queue_webhook(job)
  local target = redis.call('HGET', key('job', job.id), 'webhook')
  if target then queue_event(job.id, job, job_json(job.id), target) end
end
