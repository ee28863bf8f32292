#!lua flags=no-writes
-- Uses: jobs.
-- Those of the jobs that exist and have the status, and how many of the `ids` it has `read`. It says `more` on meeting
-- such a job beyond the `limit`.

local jobs, bytes, read, more = {}, 0, 0, false
local wants_live = args.status == 'queued' or args.status == 'in_progress'
while read < #args.ids and has_budget() do
  local id = args.ids[read + 1]
  local job = (not args.status or (redis.call('ZSCORE', key('live'), id) ~= false) == wants_live) and load_job(id)
  if job and (not args.status or status_of(job) == args.status) then
    more = #jobs == args.limit
    if more then break end
    jobs[#jobs + 1] = job.place and packed_job_json(job) or job_json(id)
    bytes = bytes + #jobs[#jobs] + (job.opened_bytes or 0)
  end
  read = read + 1
end
return '{"jobs":' .. json_list(jobs) .. ',' .. cjson.encode({bytes = bytes, read = read, more = more}):sub(2)
