#!lua flags=no-writes
-- Uses: jobs.
-- Which of the first few `ids` have the status, in MiniMax's words, and how many it has `read`.

local function task_status(job)
  if ended(job) then return job.state end
  return status_of(job) == 'queued' and 'queued' or 'running'
end

local wants_live = args.status == 'queued' or args.status == 'running'
local ids, read = {}, 0
while read < #args.ids and has_budget() do
  read = read + 1
  local id = args.ids[read]
  spend_commands(1)
  local job = (redis.call('ZSCORE', key('live'), id) ~= false) == wants_live and load_job(id)
  if job and task_status(job) == args.status then ids[#ids + 1] = id end
end
return cjson.encode({ids = ids, read = read})
