-- Uses: allowances, figures, jobs, shares, sharing.

-- Begins a job's record, and gives its status. `new` has the status so far, the request as text, and what goes with them.
local function accept_job(new)
  local job = new.status
  job.version, job.sequence, job.created_at = job.version or RECORD_VERSION, next_change(), now
  job.allowance = allowance_of(job.key) or job.allowance
  job.state = job.own_shots and 'shooting' or 'waiting'
  job.attempts, job.charged, job.events, job.gpu_seconds, job.failed_on = 0, 0, 0, 0, {}
  job.progress, job.not_before, job.bytes = {stage = 'queued', step = 0}, 0, #new.request
  redis.call('HSET', key('job', job.id), 'request', new.request, 'download_token', new.download_token)
  if new.webhook then redis.call('HSET', key('job', job.id), 'webhook', cjson.encode(new.webhook)) end
  if not job.session and not job.is_shot then redis.call('ZADD', key('tenant', job.tenant), 0, job.id) end
  count_bytes('live_bytes', job.tenant, job.bytes)
  hold(job.shared)
  if not is_joined(job) then
    tally('accepted', job.priority)
    trend('accepted')
  end
  log_event(job, 'accepted')
  return job
end

local function free_places() return args.max_jobs - redis.call('ZCARD', key('waiting')) end

local function has_room_for_jobs(tenant, count) return is_within_share(waiting_of(tenant) + count, free_places() - count) end

-- For a batch or a sequence that has so many jobs `waiting`. It leaves half of the places that its tenant could have, and
-- half of its key's quota, to other requests. It may always have one job waiting if there is room for that.
local function may_feed(tenant, quota, waiting)
  local held = waiting_of(tenant)
  -- The bytes may all be those of sequences, which free none until their shots have run.
  if held > 0 and not has_room_for_bytes('live_bytes', tenant, 0) then return false end
  if waiting == 0 then return has_room_for_jobs(tenant, 1) and (quota == 0 or held < quota) end
  return held < free_places() and (quota == 0 or held < quota / 2)
end

-- The last tenth of Redis's memory is kept for finishing the jobs that were already accepted.
local function memory_is_short()
  local memory = redis.pcall('INFO', 'memory')
  if type(memory) ~= 'string' then return false end
  local used, limit = tonumber(memory:match('used_memory:(%d+)')), tonumber(memory:match('maxmemory:(%d+)'))
  return limit > 0 and used > 0.9 * limit
end
