#!lua flags=allow-oom
-- Uses: jobs, postponing.
-- Needs no replica: a review that is lost is due again.
-- For a key that is due: postpones its waiting jobs if its budget is spent, and otherwise lets them go on.
-- A grant would postpone each too, but only one for each free group in each of the scheduler's rounds.

local PAGE, BUDGETS = 500, 4

local id = redis.call('ZRANGEBYSCORE', key('budget_reviews'), '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return '{"more":false}' end

-- These two say whether they have come to the end.
local function postpone_some()
  local after = redis.call('HGET', key('budget_scans'), id) or 0
  local page = redis.call('ZRANGEBYSCORE', key('waiting'), '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  for i = 1, #page, 2 do
    local job = (read_field(key('job', page[i]), 'status') or ''):find(id, 1, true) and schedulable_job(page[i])
    if job and job.key == id and postpone_if_spent(job) then save_job(job) end
    if i + 1 == 2 * PAGE or not has_budget(BUDGETS) then
      redis.call('HSET', key('budget_scans'), id, page[i + 1])
      return false
    end
  end
  return true
end

local function release_some()
  for _, job_id in ipairs(redis.call('ZRANGE', key('postponed', id), 0, PAGE - 1)) do
    local job = load_job(job_id)
    end_postponement(job)
    log_event(job, 'continued')
    job.state = 'waiting'
    save_job(job)
    if not has_budget(BUDGETS) then break end
  end
  return redis.call('EXISTS', key('postponed', id)) == 0
end

local budget = spent_budget(id)
if not (budget and postpone_some or release_some)() then
  redis.call('ZADD', key('budget_reviews'), now, id) -- Behind the others that are due.
else
  redis.call('HDEL', key('budget_scans'), id)
  if budget then redis.call('ZADD', key('budget_reviews'), budget.resets_at, id) else redis.call('ZREM', key('budget_reviews'), id) end
end
return '{"more":true}'
