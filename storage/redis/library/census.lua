-- How many of the stored jobs are in each state, without reading them. Waiting and running ones have indexes of their own.
--
-- Until a job is packed it is a member of its state's set, which is right however often it is added or removed: the
-- sweep does both on behalf of an earlier release's nodes. Those cannot touch a packed job, so counters do for packs.

local HELD_STATES, FINAL_STATES = {'paused', 'shooting', 'finishing'}, {'succeeded', 'failed', 'cancelled'}

local function count_if_held(job)
  for _, state in ipairs(HELD_STATES) do redis.call(job.state == state and 'SADD' or 'SREM', key('in_state', state), job.id) end
end

local function count_ended(job)
  if not job.place then redis.call('SADD', key('in_state', job.state), job.id) end
end

local function count_packed(job)
  redis.call('SREM', key('in_state', job.state), job.id)
  redis.call('HINCRBY', key('packed_by_state'), job.state, 1)
end

local function count_removed(job)
  if job.place then return redis.call('HINCRBY', key('packed_by_state'), job.state, -1) end
  redis.call('SREM', key('in_state', job.state), job.id)
end

-- For a job whose record has already gone.
local function count_vanished(id)
  for _, state in ipairs(FINAL_STATES) do redis.call('SREM', key('in_state', state), id) end
end
