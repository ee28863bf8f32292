-- Uses: budget, census, packs, figures, turns.
-- Jobs' records, their indexes and their histories.

-- Of a packed job it gives the summary, which is never to be saved as a status.
local function peek_job(id)
  local text = read_field(key('job', id), 'status')
  if text == PACKED_STATUS then return packed_job(id) end
  return text and cjson.decode(text)
end

local function is_known(job) return job.place or job.version <= LATEST_VERSION end

-- A record from a later release is left as it is, for a process that understands it.
local function load_job(id)
  local job = peek_job(id)
  if job and not is_known(job) then
    error({err = 'NEWER job ' .. id .. ' has record version ' .. job.version})
  end
  return job
end

local function known_job(id)
  local job = peek_job(id)
  if job and is_known(job) then return job end
end

-- For the scheduler, which passes over what it does not understand, and forgets a job that has been packed.
local function schedulable_job(id)
  local job = peek_job(id)
  if job and job.version <= LATEST_VERSION then return job end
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

-- A sequence or a live session's video is no work of the queue's: its parts were counted.
local function is_joined(job) return job.own_shots or (job.video and job.attempts == 0) end

local function ended(job) return job.state == 'succeeded' or job.state == 'failed' or job.state == 'cancelled' end

local function is_held(job) return not ended(job) and job.state ~= 'waiting' and job.state ~= 'running' end

-- As clients see it.
local function status_of(job)
  if ended(job) then return job.state == 'succeeded' and 'completed' or 'failed' end
  return (job.attempts > 0 or (job.summary or {}).begun) and 'in_progress' or 'queued'
end

local function waiting_of(tenant) return tonumber(redis.call('HGET', key('waiting_by_tenant'), tenant) or 0) end

-- Whether its key lets the tenant have so many more jobs waiting.
local function within_quota(job, count)
  return job.allowance.max_queued == 0 or waiting_of(job.tenant) + count <= job.allowance.max_queued
end

-- Has the unfinished sequences that use this shot looked at. It may be in any number of finished ones.
local function stir_sequences(shot)
  for _, id in ipairs(redis.call('ZINTER', 2, key('shooting', shot.tenant), key('shot_of', shot.id))) do
    bring_forward('shooting', shot.tenant, id, now)
  end
end

-- Nobody is shown an end that a failover could take back.
local function confirm_end(id)
  if args.confirmed then require_confirmed(tonumber(redis.call('ZSCORE', key('ended'), id)) or 0) end
end

local function arrival_position(id) return (redis.call('ZRANK', key('waiting'), id) or -1) + 1 end

-- The request stays text: cjson would round a 64-bit seed.
local function job_json(id)
  confirm_end(id)
  local fields = redis.call('HMGET', key('job', id), 'status', 'request', 'download_token')
  if fields[1] == PACKED_STATUS then return packed_job_json(packed_job(id)) end
  spend(#fields[1] + #fields[2])
  return '{"status":' .. fields[1] .. ',"request":' .. fields[2] .. ',"download_token":"' .. fields[3] ..
      '","arrival_position":' .. arrival_position(id) .. '}'
end

local function status_json(id)
  local text = read_field(key('job', id), 'status')
  return text == PACKED_STATUS and packed_status_json(packed_job(id)) or text
end

local function with_job(name, id) return '{"verdict":"' .. name .. '","job":' .. job_json(id) .. '}' end

local function next_change() return redis.call('INCR', key('changes')) end

local function save_job(job)
  spend_commands(20) -- With the event and the figures that go with a change.
  redis.call('HSET', key('job', job.id), 'status', cjson.encode(job))
  local joined = job.state == 'waiting' and redis.call('ZADD', key('waiting'), job.sequence, job.id)
      or -redis.call('ZREM', key('waiting'), job.id)
  if joined ~= 0 then redis.call('HINCRBY', key('waiting_by_tenant'), job.tenant, joined) end
  if job.state == 'running' then
    redis.call('ZADD', key('running'), job.sequence, job.id)
  else
    redis.call('ZREM', key('running'), job.id)
  end
  if is_held(job) then
    redis.call('ZADD', key('held'), job.sequence, job.id)
  elseif job.version > 1 then
    redis.call('ZREM', key('held'), job.id)
  end
  if job.version > 1 then count_if_held(job) end
  redis.call('ZADD', key(ended(job) and 'ended' or 'live'), next_change(), job.id)
  hint('job', job.id)
  if job.session then hint_session(job.session, 'job') end
  if job.is_shot then stir_sequences(job) end
  if (job.is_shot or job.batch) and (joined < 0 or ended(job)) then hint('workflow', job.id) end
end

-- Has the attempt, if there is one, renew its lease at once, and so learn what has changed.
local function hint_holder(job)
  if job.state == 'running' then hint_group(job.group, 'lease', job.id) end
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
