#!lua flags=no-writes
-- Uses: figures, jobs.

local tallies = {}
for _, name in ipairs({'accepted', 'ended', 'retried', 'handed_back', 'leases', 'deliveries', 'wait', 'latency', 'stage'}) do
  local fields = redis.call('HGETALL', key('tally', name))
  tallies[name] = {}
  for i = 1, #fields, 2 do tallies[name][fields[i]] = tonumber(fields[i + 1]) end
end

-- Only the users whose attempts are still on their GPUs, and with those attempts, so that the figure rises evenly.
-- gpu_seconds.lua has the others.
tallies.gpu_seconds = {}
for _, id in ipairs(redis.call('ZRANGE', key('running'), 0, -1)) do
  local job = schedulable_job(id)
  if job and job.on_gpu then
    local user = job.tenant .. ' ' .. (job.key or '')
    local before = tallies.gpu_seconds[user] or tonumber(redis.call('HGET', key('tally', 'gpu_seconds'), user) or 0)
    tallies.gpu_seconds[user] = before + seconds_since(job.granted_at) * job.group_size
  end
end

local first_due = tonumber(redis.call('ZRANGE', key('outbox'), 0, 0, 'WITHSCORES')[2] or now)
return cjson.encode({
  tallies = tallies,
  bucket_seconds = BUCKET_SECONDS,
  webhooks_pending = redis.call('ZCARD', key('webhooks')) - redis.call('ZCARD', key('webhook_expiry')),
  webhook_overdue_seconds = seconds_since(first_due),
})
