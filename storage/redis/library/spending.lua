-- Uses: months.
-- API keys' monthly budgets. 'budget_reviews' has the keys by when review_budgets.lua is to look at their jobs.

-- Nothing if the key has none.
local function budget_of(key_id)
  local text = key_id and key_id ~= '' and redis.call('HGET', key('keys'), key_id)
  local seconds = text and cjson.decode(text).monthly_gpu_seconds or 0
  if seconds == 0 then return nil end
  local month = this_month()
  local used_ms = tonumber(redis.call('HGET', key('usage_by_key', month.name), key_id) or 0)
  return {limit_ms = seconds * 1000, used_ms = used_ms, resets_at = month.ends_at}
end

local function spent_budget(key_id)
  local budget = budget_of(key_id)
  return budget and budget.used_ms >= budget.limit_ms and budget or nil
end

-- A script's reply if the key may begin nothing more.
local function budget_refusal(key_id)
  local budget = spent_budget(key_id)
  return budget and cjson.encode({spent_budget = budget})
end

local function review_budget_now(key_id)
  redis.call('ZADD', key('budget_reviews'), 'LT', now, key_id)
  redis.call('HDEL', key('budget_scans'), key_id)
end
