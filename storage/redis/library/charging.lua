-- Uses: figures, jobs, ledger, spending.
-- What attempts and videos count for: in their records, in the ledger, and against budgets.

local last_request = {}

-- Only for reading, since its seed is rounded.
local function request_of(job)
  if last_request.id ~= job.id then
    last_request = {id = job.id, fields = cjson.decode(read_field(key('job', job.id), 'request'))}
  end
  return last_request.fields
end

-- A shot's time is also that of the sequence that started it, or once that has ended, of a retake that waits for it.
local function charge_sequence(shot, gpu_ms)
  local id = request_of(shot).shot.sequence
  if not redis.call('ZSCORE', key('shooting', shot.tenant), id) then
    id = redis.call('ZINTER', 2, key('shooting', shot.tenant), key('shot_of', shot.id))[1]
  end
  local sequence = id and schedulable_job(id)
  if not sequence then return end
  sequence.gpu_seconds = sequence.gpu_seconds + gpu_ms / 1000
  save_job(sequence)
end

local function leave_gpu(job)
  if not job.on_gpu then return end
  job.on_gpu = false
  -- Not beyond its lease, however long an outage or a restore has kept anyone from ending that.
  local gpu_ms = math.max(0, math.min(now, job.deadline) - job.granted_at) * job.group_size
  job.gpu_seconds = job.gpu_seconds + gpu_ms / 1000
  tally('gpu_seconds', job.tenant .. ' ' .. (job.key or ''), gpu_ms / 1000)
  enter_usage(job, request_of(job).metadata, {gpu_ms, 0, 0, 0})
  if job.key and job.key ~= '' then
    local used_ms = redis.call('HINCRBY', key('usage_by_key', this_month().name), job.key, gpu_ms)
    local budget = spent_budget(job.key)
    if budget and used_ms - gpu_ms < budget.limit_ms then review_budget_now(job.key) end
  end
  if job.is_shot then charge_sequence(job, gpu_ms) end
  if job.session and redis.call('EXISTS', key('session', job.session)) == 1 then
    redis.call('HINCRBY', key('session', job.session), 'gpu_ms', gpu_ms) -- For its next video.
  end
  log_event(job, 'left_gpu', {step = math.max(job.progress.step, job.checkpoint and job.checkpoint.step or 0)})
end

-- Shots and segments are parts of a video that counts once, as a whole.
local function count_video(job)
  if job.is_shot or job.session or job.state == 'cancelled' then return end
  local request = request_of(job)
  if job.state == 'failed' then return enter_usage(job, request.metadata, {0, 0, 1, 0}) end
  -- An extension's clip loses the frame that it repeats. A record leaves out H3's format.
  local frames = request.spec.frames + (type(request.extends) == 'table' and request.extends.frames - 1 or 0)
  local fps = request.spec.format and request.spec.format.fps or 24
  enter_usage(job, request.metadata, {0, 1, 0, math.floor(1000 * frames / fps + 0.5)})
end
