-- Uses: jobs, spending.
-- A job whose key has spent its budget is postponed: it is held, so that it is neither lost nor in the scheduler's way,
-- and it keeps its age. `postponed` is the version that its record had, since the first release knows no held job.

-- If the waiting job's key has spent its budget. Its caller saves the job.
local function postpone_if_spent(job)
  local budget = spent_budget(job.key)
  if not budget then return false end
  log_event(job, 'postponed')
  job.state, job.postponed, job.version = 'paused', job.version, LATEST_VERSION
  job.warnings = {{code = 'budget_exceeded', message = 'its API key has spent its monthly budget of GPU-seconds, so it ' ..
      'waits until the budget is raised or the month ends'}}
  redis.call('ZADD', key('postponed', job.key), job.sequence, job.id)
  redis.call('ZADD', key('budget_reviews'), 'LT', budget.resets_at, job.key)
  return true
end

local function end_postponement(job)
  job.version, job.postponed, job.warnings = job.postponed, nil, nil
  redis.call('ZREM', key('postponed', job.key), job.id)
  -- For a job of version 1, save_job leaves these as they are.
  redis.call('ZREM', key('held'), job.id)
  redis.call('SREM', key('in_state', 'paused'), job.id)
end
