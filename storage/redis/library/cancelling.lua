-- Uses: batches, endings.
-- A cancelled batch stays in 'feeding' until its jobs have ended, so a feeder goes on where a caller that died stopped.

local function is_cancelling(batch) return batch.state == 'cancelled' and not batch.ended_at end

-- Cancels some of its jobs, and ends it with the last. Gives the batch as it then is.
local function go_on_cancelling(id)
  local jobs = key('batch_jobs', id)
  while has_budget() and redis.call('EXISTS', jobs) == 1 do
    cancel_job(load_job(redis.call('ZRANGE', jobs, 0, 0)[1]), 'Its batch was cancelled.')
  end
  local batch = load_batch(id)
  if redis.call('EXISTS', jobs) == 0 then end_batch(batch, 'cancelled') end
  return batch
end
