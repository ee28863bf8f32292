#!lua flags=no-writes
-- Uses: groups, jobs, webhooks.
-- Everything that an audit reads, at one instant. It holds Redis up for as long as that takes.

local dump = {jobs = {}, live_bytes = tonumber(redis.call('GET', key('live_bytes')) or 0)}
dump.groups = decode_groups(redis.call('HVALS', key('groups')))
dump.waiting_by_tenant = {}
local counts = redis.call('HGETALL', key('waiting_by_tenant'))
for i = 1, #counts, 2 do
  if counts[i + 1] ~= '0' then dump.waiting_by_tenant[counts[i]] = tonumber(counts[i + 1]) end
end

dump.shared = {}
local holders = redis.call('HGETALL', key('shared'))
for i = 1, #holders, 2 do dump.shared[holders[i]] = tonumber(holders[i + 1]) end
dump.has_batches = redis.call('EXISTS', key('feeding'), key('batches_ended'), key('batches_going')) > 0
for _, index in ipairs({'live', 'ended'}) do
  for _, id in ipairs(redis.call('ZRANGE', key(index), 0, -1)) do
    local status = peek_job(id)
    if status then
      local job = {status = status, index = index, history = {}}
      job.bytes = redis.call('HSTRLEN', key('job', id), 'request')
      job.wants_webhook = redis.call('HEXISTS', key('job', id), 'webhook') == 1
      job.webhook = (load_webhook(id) or {}).state
      job.in_waiting = redis.call('ZSCORE', key('waiting'), id) ~= false
      job.shared, job.is_shot, job.is_sequence = status.shared, status.is_shot, status.own_shots ~= nil
      job.sequences = redis.call('SMEMBERS', key('shot_of', id))
      job.in_held = redis.call('ZSCORE', key('held'), id) ~= false
      job.in_listing = redis.call('ZSCORE', key('tenant', status.tenant), id) ~= false
      for i, text in ipairs(redis.call('LRANGE', key('history', id), 0, -1)) do job.history[i] = cjson.decode(text) end
      table.insert(dump.jobs, job)
    end
  end
end
return cjson.encode(dump)
