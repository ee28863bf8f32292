-- Uses: jobs, endings.
-- Making a job's files needs no group, so no scheduler has a part in it. A job's score in its line is when it may be
-- claimed, and a claim only puts that off: the files of a finisher that dies are made by another.

local MAX_FINISHING_FAILURES = 8

-- An outage is waited out for as long as it lasts.
local function release_claim(job, error)
  local counts = error.blame ~= 'dependency'
  local failures = job.finishing.failures + (counts and 1 or 0)
  if error.blame == 'request' or failures >= MAX_FINISHING_FAILURES then return end_job(job, 'failed', error) end
  log_event(job, 'released', {error = error})
  redis.call('HDEL', key('finishing_hosts'), job.id)
  job.fence, job.finishing = nil, {frames = 0, failures = failures}
  put_in_line(finishing_line(job), job.tenant, job.id, now + (args.delay_ms or 0) * (failures + 1))
  save_job(job)
end
