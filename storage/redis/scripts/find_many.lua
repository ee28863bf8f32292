#!lua flags=no-writes
-- Uses: jobs.

local jobs = {}
for _, id in ipairs(args.jobs) do
  if schedulable_job(id) then jobs[#jobs + 1] = job_json(id) end
end
return '[' .. table.concat(jobs, ',') .. ']'
