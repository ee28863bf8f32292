#!lua flags=no-writes
-- Uses: figures, gpu_use.

local tallies = {}
for _, name in ipairs({'accepted', 'ended', 'retried', 'handed_back', 'leases', 'deliveries', 'wait', 'latency', 'stage'}) do
  local fields = redis.call('HGETALL', key('tally', name))
  tallies[name] = {}
  for i = 1, #fields, 2 do tallies[name][fields[i]] = tonumber(fields[i + 1]) end
end

-- Only the users whose attempts are still on their GPUs, and with those attempts, so that the figure rises evenly.
-- gpu_seconds.lua has the others. The attempts come from gpu_uses.lua, and only one that has changed since is read again.
tallies.gpu_seconds = {}
for _, use in ipairs(args.uses) do
  if redis.call('ZSCORE', key('live'), use.job) ~= use.change then use = gpu_use(use.job) end
  if use then
    local before = tallies.gpu_seconds[use.user] or tonumber(redis.call('HGET', key('tally', 'gpu_seconds'), use.user) or 0)
    tallies.gpu_seconds[use.user] = before + (seconds_since(use.since) - seconds_since(use.deadline)) * use.gpus
  end
end

local first_due = tonumber(redis.call('ZRANGE', key('outbox'), 0, 0, 'WITHSCORES')[2] or now)
return cjson.encode({
  tallies = tallies,
  bucket_seconds = BUCKET_SECONDS,
  webhooks_pending = redis.call('ZCARD', key('webhooks')) - redis.call('ZCARD', key('webhook_expiry')),
  webhook_overdue_seconds = seconds_since(first_due),
})
