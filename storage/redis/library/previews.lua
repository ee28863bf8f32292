-- Uses: jobs.
-- Previews are made only while somebody looks.

local WATCH_MS = 10000

-- Asks for a job's previews for a while. True if somebody already had.
local function ask_for_previews(job)
  if job.state ~= 'waiting' and job.state ~= 'running' then return false end
  local left_ms = redis.call('PTTL', key('watched', job.id))
  if left_ms < WATCH_MS * 3 / 4 then redis.call('SET', key('watched', job.id), '', 'PX', WATCH_MS) end
  if left_ms < 0 then hint_holder(job) end
  return left_ms >= 0
end
