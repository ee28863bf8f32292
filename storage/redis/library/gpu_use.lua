-- Uses: jobs.

-- What the figures need of a job that is on its GPUs, and the number of the change as of which that holds.
local function gpu_use(id)
  local job = schedulable_job(id)
  if not job or not job.on_gpu then return end
  return {job = id, change = redis.call('ZSCORE', key('live'), id), user = job.tenant .. ' ' .. (job.key or ''),
          since = job.granted_at, deadline = job.deadline, gpus = job.group_size}
end
