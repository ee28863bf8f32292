#!lua flags=no-writes
-- Uses: jobs.
-- Those of the jobs that exist, and how many of the ids it has `read`.

local jobs, read = {}, 0
while read < #args.jobs and has_budget() do
  read = read + 1
  if known_job(args.jobs[read]) then jobs[#jobs + 1] = job_json(args.jobs[read]) end
end
return '{"jobs":' .. json_list(jobs) .. ',"read":' .. read .. '}'
