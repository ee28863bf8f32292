#!lua flags=no-writes
-- Uses: groups, jobs, webhooks.
-- Everything that an audit reads, at one instant. It holds Redis up for as long as that takes.

local dump = {live_bytes = tonumber(redis.call('GET', key('live_bytes')) or 0)}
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

local function is_well_packed(job)
  local has_video = job.state == 'succeeded' and not job.session
  local is_failure = job.state ~= 'succeeded' and not job.session and not job.is_shot
  return (peek_job(job.id) or {}).place == job.place
      and (not has_video or redis.call('ZSCORE', (video_index(job.video_digest)), job.place))
      and (redis.call('ZSCORE', key('packed_failures', job.tenant), job.id) ~= false) == is_failure
end

local jobs = {}

local function add(status, index)
  local id, job = status.id, {index = index}
  job.bytes = redis.call('HSTRLEN', key('job', id), 'request')
  job.webhook = (load_webhook(id) or {}).state
  job.in_waiting = redis.call('ZSCORE', key('waiting'), id) ~= false
  job.shared, job.is_shot, job.is_sequence = status.shared, status.is_shot, status.own_shots ~= nil
  job.sequences = redis.call('SMEMBERS', key('shot_of', id))
  job.in_held = redis.call('ZSCORE', key('held'), id) ~= false
  job.in_listing = redis.call('ZSCORE', key('tenant', status.tenant), id) ~= false
  local events = redis.call('LRANGE', key('history', id), 0, -1)
  local history = status.place and #events == 0 and line_mark('history') or json_list(events)
  local target = status.place and line_mark('webhook') or redis.call('HGET', key('job', id), 'webhook') or 'null'
  jobs[#jobs + 1] = '{"status":' .. (status.place and packed_status_json(status) or status_json(id)) .. ',"history":' ..
      history .. ',"target":' .. target .. ',' .. cjson.encode(job):sub(2)
end

for _, index in ipairs({'live', 'ended'}) do
  for _, id in ipairs(redis.call('ZRANGE', key(index), 0, -1)) do
    local status = peek_job(id)
    if status then add(status, status.place and 'not packed' or index) end
  end
end
for job in packed_beyond(0, 1) do add(job, is_well_packed(job) and 'ended' or 'badly packed') end
return '{"jobs":' .. json_list(jobs) .. ',' .. cjson.encode(dump):sub(2)
