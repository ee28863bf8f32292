-- Goes before every script. KEYS[1] is the prefix of all keys, ARGV[1] the script's name (for MONITOR and SLOWLOG),
-- and ARGV[2] its arguments as JSON.
--
-- Redis does not undo a script that fails halfway, so every check comes before the first write. A reply may be lost,
-- so running a script twice must be harmless and give the same answer. docs/architecture.md lists the keys.

local RECORD_VERSION = 1
local MAX_CHARGED_ATTEMPTS = 3
local WEEK_MS = 7 * 24 * 3600 * 1000

local args = cjson.decode(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function key(...) return KEYS[1] .. table.concat({...}, ':') end

local function verdict(name) return cjson.encode({verdict = name}) end

-- Hints only hurry their readers, who also poll. One that fails must not stop the script halfway.
local function hint(topic, subject) redis.pcall('PUBLISH', args.channel, topic .. ' ' .. subject) end

local function hint_session(id, topic) redis.pcall('PUBLISH', args.channel .. ':' .. id, topic .. ' ') end

local function leader()
  local text = redis.call('GET', key('leader'))
  return text and cjson.decode(text) or {term = 0, holder = '', deadline = 0}
end

local function deposed()
  local current = leader()
  return current.holder ~= args.term.holder or current.term ~= args.term.number
end

local function paused() return redis.call('EXISTS', key('paused')) == 1 end

-- Figures, for /metrics and the console's charts. Like hints, they never stop a script.

local BUCKET_SECONDS = {0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 14400}
local TREND_WIDTHS, TREND_LENGTH = {10000, 60000, 900000}, 120

local function tally(name, label, amount) redis.pcall('HINCRBYFLOAT', key('tally', name), label, amount or 1) end

-- Each observation is in one bucket alone. The reader adds them up.
local function observe(name, label, seconds)
  local bucket = 1
  while BUCKET_SECONDS[bucket] and seconds > BUCKET_SECONDS[bucket] do bucket = bucket + 1 end
  tally(name, label .. ' ' .. (BUCKET_SECONDS[bucket] or '+Inf'))
  tally(name, label .. ' sum', seconds)
end

local function trend(name, seconds)
  for _, width in ipairs(TREND_WIDTHS) do
    local period = key('trend', width, math.floor(now / width))
    if seconds then redis.pcall('HINCRBYFLOAT', period, name .. '_seconds', seconds) end
    if redis.pcall('HINCRBY', period, name, 1) == 1 then redis.pcall('PEXPIRE', period, width * (TREND_LENGTH + 1)) end
  end
end

local function seconds_since(instant) return math.max(0, now - instant) / 1000 end

-- A live session's joined video is no work of the queue's: its segments were counted.
local function is_recording(job) return job.video and job.attempts == 0 end

-- Groups

local function load_group(id)
  local text = redis.call('HGET', key('groups'), id)
  return text and cjson.decode(text)
end

local function save_group(group) redis.call('HSET', key('groups'), group.report.id, cjson.encode(group)) end

local function offers(group, profile)
  for _, offered in ipairs(group.report.profiles or {}) do
    if offered == profile then return true end
  end
  return false
end

-- A profile is served with one set of weights, which the hash 'weights' names by its fingerprint.
local function profile_weights(profile)
  local text = redis.call('HGET', key('weights'), profile)
  return text and cjson.decode(text)
end

-- No model at all, a toy or random weights, or trained ones.
local function grade_of(model)
  if model.fingerprint:sub(1, 4) == 'null' then return 0 end
  return (model.synthetic or model.demo) and 1 or 2
end

local function set_profile_weights(report, chosen)
  local model = report.model
  local weights = {fingerprint = model.fingerprint, grade = grade_of(model), demo = model.demo, chosen = chosen}
  redis.call('HSET', key('weights'), report.profile, cjson.encode(weights))
end

-- The fingerprint that the group should have, if it has another. One from before a rollout may keep its own.
local function expected_weights(group)
  local report = group.report
  local weights = report.model and profile_weights(report.profile)
  if not weights or weights.fingerprint == report.model.fingerprint then return end
  if (group.outgoing or {})[report.profile] ~= report.model.fingerprint then return weights.fingerprint end
end

local function all_groups()
  local groups = {}
  for _, text in ipairs(redis.call('HVALS', key('groups'))) do
    local group = cjson.decode(text)
    if group.version == RECORD_VERSION then groups[#groups + 1] = group end
  end
  return groups
end

-- For readers, who do not save them.
local function judged_groups()
  local groups = all_groups()
  for _, group in ipairs(groups) do group.expected_weights = expected_weights(group) end
  return groups
end

-- Jobs

local function peek_job(id)
  local text = redis.call('HGET', key('job', id), 'status')
  return text and cjson.decode(text)
end

-- A record from a later release is left as it is, for a process that understands it.
local function load_job(id)
  local job = peek_job(id)
  if job and job.version ~= RECORD_VERSION then
    error({err = 'NEWER job ' .. id .. ' has record version ' .. job.version})
  end
  return job
end

-- For the scheduler, which passes over what it does not understand.
local function schedulable_job(id)
  local job = peek_job(id)
  if job and job.version == RECORD_VERSION then return job end
end

-- The job, if the caller's lease on it still stands.
local function leased_job()
  local job = load_job(args.lease.job)
  if job and job.fence == args.lease.fence then return job end
end

-- The job, if it is the calling tenant's.
local function own_job()
  local job = load_job(args.job)
  if job and (not args.tenant or job.tenant == args.tenant) then return job end
end

local function ended(job) return job.state ~= 'waiting' and job.state ~= 'running' end

-- The request stays text: cjson would round a 64-bit seed.
local function job_json(id)
  local fields = redis.call('HMGET', key('job', id), 'status', 'request', 'download_token')
  local position = (redis.call('ZRANK', key('waiting'), id) or -1) + 1
  return '{"status":' .. fields[1] .. ',"request":' .. fields[2] .. ',"download_token":"' .. fields[3] ..
      '","arrival_position":' .. position .. '}'
end

local function with_job(name, id) return '{"verdict":"' .. name .. '","job":' .. job_json(id) .. '}' end

local function next_change() return redis.call('INCR', key('changes')) end

local function save_job(job)
  redis.call('HSET', key('job', job.id), 'status', cjson.encode(job))
  local joined = job.state == 'waiting' and redis.call('ZADD', key('waiting'), job.sequence, job.id)
      or -redis.call('ZREM', key('waiting'), job.id)
  if joined ~= 0 then redis.call('HINCRBY', key('waiting_by_tenant'), job.tenant, joined) end
  if job.state == 'running' then
    redis.call('ZADD', key('running'), job.sequence, job.id)
  else
    redis.call('ZREM', key('running'), job.id)
  end
  redis.call('ZADD', key(ended(job) and 'ended' or 'live'), next_change(), job.id)
  hint('job', job.id)
  if job.session then hint_session(job.session, 'job') end
end

local function log_event(job, type, event)
  event = event or {}
  job.events = job.events + 1
  event.number, event.order, event.at, event.type, event.attempt = job.events, next_change(), now, type, job.attempts
  -- The fence is the one that the writer showed, so that an audit can see a write that should have been refused.
  if job.fence then event.group = job.group end
  event.fence = args.lease and args.lease.fence or job.fence
  redis.call('RPUSH', key('history', job.id), cjson.encode(event))
end

-- Asks the janitor to remove the job's resume points and unfinished uploads.
local function ask_cleanup(id) redis.call('ZADD', key('litter'), next_change(), id) end

-- Asks it to remove the video and the inputs too. Nothing else does: a job that Redis merely lacks may be one that a
-- restore has forgotten.
local function discard_objects(id, reason)
  redis.call('HSET', key('discarded'), id, reason)
  ask_cleanup(id)
end

-- It may have uploaded something since the janitor last looked.
local function refuse_late_holder()
  ask_cleanup(args.lease.job)
  return verdict('stale')
end

local function leave_gpu(job)
  if not job.on_gpu then return end
  job.on_gpu = false
  local gpu_seconds = seconds_since(job.granted_at) * job.group_size
  job.gpu_seconds = job.gpu_seconds + gpu_seconds
  tally('gpu_seconds', job.tenant .. ' ' .. (job.key or ''), gpu_seconds)
  log_event(job, 'left_gpu', {step = math.max(job.progress.step, job.checkpoint and job.checkpoint.step or 0)})
end

-- Webhooks. Each endpoint, a host and port, has a queue of its own, so that a dead one's backlog is never in another's way.

local function load_webhook(id)
  local text = redis.call('HGET', key('webhook', id), 'status')
  local webhook = text and cjson.decode(text)
  if webhook and webhook.version == RECORD_VERSION then return webhook end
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

-- It takes a copy of the job, which may be deleted before the receiver is back.
local function queue_webhook(job)
  local target = redis.call('HGET', key('job', job.id), 'webhook')
  if not target then return end
  target = cjson.decode(target)
  redis.call('HSET', key('webhook', job.id), 'job', job_json(job.id))
  redis.call('ZADD', key('webhooks'), 0, job.id)
  save_webhook({
    version = RECORD_VERSION, job = job.id, tenant = job.tenant, target = target, retention_ms = job.retention_ms,
    endpoint = redis.sha1hex(target.url:lower():match('//[^/?#]*') or ''), state = 'pending', due_at = now, tries = 0, log = {},
  })
  hint('webhook', job.id)
end

-- Endings

-- 'finished' has jobs by their end, so that any retention applies to all of them. 'remnants' has what goes at a set
-- time whatever the retention: the traces of deleted jobs, and the segments that a session did not use.
local function index_ended(job)
  if job.session then return redis.call('ZADD', key('remnants'), job.ended_at + job.retention_ms, job.id) end
  redis.call('ZADD', key('finished'), job.ended_at, job.id)
end

local function end_job(job, state, error)
  leave_gpu(job)
  log_event(job, state, {error = error})
  job.state, job.error, job.fence, job.checkpoint = state, error, nil, nil
  job.progress.stage = 'done'
  job.ended_at = now
  redis.call('ZREM', key('live'), job.id)
  index_ended(job)
  redis.call('DECRBY', key('live_bytes'), job.bytes)
  ask_cleanup(job.id)
  if job.video and not job.session then redis.call('SADD', key('video', job.tenant, job.video.sha256), job.id) end
  if not is_recording(job) then
    tally('ended', state)
    trend(state, seconds_since(job.created_at))
  end
  save_job(job)
  queue_webhook(job)
end

local function cancel_job(job, message)
  if job.fence then hint('lease', job.id) end
  end_job(job, 'cancelled', {blame = 'request', code = 'cancelled', message = message or 'The job was cancelled.'})
end

local function requeue(job, type, error, delay_ms)
  leave_gpu(job)
  tally(type, error.code)
  job.not_before = now + delay_ms
  log_event(job, type, {error = error, not_before = job.not_before})
  job.state, job.fence = 'waiting', nil
  job.progress = {stage = 'queued', step = job.checkpoint and job.checkpoint.step or 0}
  save_job(job)
end

-- These hand-backs say nothing about the job.
local PASSING = {preempted = true, worker_stopped = true, restarted = true, reloading = true, lease_lapsed = true,
                 lease_lost = true, not_delivered = true}
local MAX_RELAPSES = 4

-- A group takes no job until the store works for it. So if it hands the same job back again, the store works for all
-- but this job, and waiting will not help.
local function hand_back(job, error)
  if not PASSING[error.code] then
    job.handed_back_by = job.handed_back_by or {}
    job.relapses = (job.relapses or 0) + (job.handed_back_by[job.group] and 1 or 0)
    job.handed_back_by[job.group] = true
    if job.relapses >= MAX_RELAPSES then
      error.blame = 'dependency'
      return end_job(job, 'failed', error)
    end
  end
  requeue(job, 'handed_back', error, args.delay_ms or 0)
end

-- Ends the running attempt without a video. The blame decides what becomes of the job.
local function end_attempt(job, error)
  if error.code == 'bad_resume' then
    job.checkpoint = nil
    return hand_back(job, error)
  end
  if error.blame == 'request' then return end_job(job, 'failed', error) end
  if error.blame == 'dependency' then return hand_back(job, error) end

  -- NaN is a fault of one GPU or a property of the request, and one retry tells which.
  local repeated_nan = error.code == 'non_finite_output' and job.error and job.error.code == error.code
  job.charged, job.error = job.charged + 1, error
  job.failed_on[#job.failed_on + 1] = job.group
  if job.charged >= MAX_CHARGED_ATTEMPTS or repeated_nan then return end_job(job, 'failed', error) end
  requeue(job, 'retried', error, (job.charged - 1) * math.floor(args.lease_ms / 5))
end

local function remove_record(job, reason)
  local idempotency = redis.call('HGET', key('job', job.id), 'idempotency_key')
  if idempotency then redis.call('DEL', key('idempotency', idempotency)) end
  redis.call('DEL', key('job', job.id), key('history', job.id))
  redis.call('ZREM', key('tenant', job.tenant), job.id)
  if job.video then redis.call('SREM', key('video', job.tenant, job.video.sha256), job.id) end
  redis.call('ZREM', key('finished'), job.id)
  discard_objects(job.id, reason)
end

-- Begins a job's record. ARGV[3] is its request.
local function accept_job(job)
  job.version, job.sequence, job.state, job.created_at = RECORD_VERSION, next_change(), 'waiting', now
  job.attempts, job.charged, job.events, job.gpu_seconds, job.failed_on = 0, 0, 0, 0, {}
  job.progress, job.not_before, job.bytes = {stage = 'queued', step = 0}, 0, #ARGV[3]
  redis.call('HSET', key('job', job.id), 'request', ARGV[3], 'download_token', args.download_token)
  if args.webhook then redis.call('HSET', key('job', job.id), 'webhook', cjson.encode(args.webhook)) end
  if not job.session then redis.call('ZADD', key('tenant', job.tenant), 0, job.id) end
  redis.call('INCRBY', key('live_bytes'), job.bytes)
  if not is_recording(job) then
    tally('accepted', job.priority)
    trend('accepted')
  end
  log_event(job, 'accepted')
end

-- Live sessions

local function owns_session() return redis.call('HGET', key('session', args.claim.id), 'owner') == args.claim.owner end
