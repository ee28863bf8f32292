-- Uses: batches, charging, figures, jobs, postponing, shares, sharing, turns, webhooks.
-- How an attempt or a job ends.

local MAX_CHARGED_ATTEMPTS = 3

-- 'finished' has jobs by their end, so that any retention applies to all of them. 'remnants' has what goes at a set
-- time whatever the retention: the traces of deleted jobs, and the segments that a session did not use.
-- A shot is in neither, and goes with its last sequence.
local function index_ended(job)
  count_ended(job)
  if job.is_shot then return end
  if job.session then return redis.call('ZADD', key('remnants'), job.ended_at + job.retention_ms, job.id) end
  redis.call('ZADD', key('finished'), job.ended_at, job.id)
end

local function end_job(job, state, error)
  leave_gpu(job)
  if job.postponed then end_postponement(job) end
  log_event(job, state, {error = error})
  job.state, job.error, job.fence, job.checkpoint, job.preview = state, error, nil, nil, nil
  if not job.is_shot then job.master = nil end
  if job.version > 1 then
    for _, line in ipairs({'shooting', 'finishing', 'finishing_slowly'}) do leave_line(line, job.tenant, job.id) end
    redis.call('HDEL', key('finishing_hosts'), job.id)
  end
  job.progress.stage = 'done'
  job.ended_at = now
  redis.call('ZREM', key('live'), job.id)
  index_ended(job)
  count_bytes('live_bytes', job.tenant, -job.bytes)
  ask_cleanup(job.id)
  if job.video and not job.session then redis.call('SADD', key('video', job.tenant, job.video.sha256), job.id) end
  if not is_joined(job) then
    tally('ended', state)
    trend(state, seconds_since(job.created_at))
  end
  count_video(job)
  save_job(job)
  queue_webhook(job)
  if job.batch then count_in_batch(job) end
end

local function is_awaited(shot)
  return redis.call('ZINTERCARD', 2, key('shooting', shot.tenant), key('shot_of', shot.id), 'LIMIT', 1) > 0
end

-- The job needs no group any more, and waits for a finisher. Slow encoders have a line of their own.
local function finishing_line(job) return job.is_slow and 'finishing_slowly' or 'finishing' end

local HEAD_START_MS = 3600000 -- Over the jobs of its tenant's batches.

local function begin_finishing(job)
  leave_gpu(job)
  log_event(job, 'rendered')
  job.state, job.fence, job.checkpoint, job.finishing = 'finishing', nil, nil, {frames = 0, failures = 0}
  job.progress.stage = 'finalizing'
  leave_line('shooting', job.tenant, job.id)
  put_in_line(finishing_line(job), job.tenant, job.id, job.batch and now or now - HEAD_START_MS)
  save_job(job)
  hint('finishing', job.id)
end

local function cancel_job(job, message)
  hint_holder(job)
  if job.own_shots then
    leave_line('shooting', job.tenant, job.id)
    for _, id in ipairs(job.own_shots) do
      local shot = schedulable_job(id)
      if shot and not ended(shot) and not is_awaited(shot) then
        local before = shot.gpu_seconds
        cancel_job(shot, 'Its sequence was cancelled.')
        job.gpu_seconds = job.gpu_seconds + (shot.gpu_seconds - before)
      end
    end
  end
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
  spend_commands(10 + 3 * #(job.shared or {}))
  count_removed(job)
  if job.place then drop_packed(job) end
  local idempotency = job.idempotency_key or redis.call('HGET', key('job', job.id), 'idempotency_key')
  if idempotency then redis.call('DEL', key('idempotency', idempotency)) end
  redis.call('DEL', key('job', job.id), key('history', job.id))
  redis.call('ZREM', key('tenant', job.tenant), job.id)
  if job.video then redis.call('SREM', key('video', job.tenant, job.video.sha256), job.id) end
  redis.call('ZREM', key('finished'), job.id)
  discard_objects(job.id, reason)
  let_go(job.shared)
  if job.is_shot then
    stir_sequences(job)
    redis.call('DEL', key('shot_of', job.id))
  end
  for _, id in ipairs(job.own_shots or {}) do
    redis.call('SREM', key('shot_of', id), job.id)
    local shot = redis.call('EXISTS', key('shot_of', id)) == 0 and known_job(id)
    if shot then
      if not ended(shot) then cancel_job(shot) end
      remove_record(shot, reason)
      redis.call('ZADD', key('remnants'), now + 60000, id)
    end
  end
end
