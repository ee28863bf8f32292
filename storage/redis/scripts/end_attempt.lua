#!lua flags=allow-oom
-- Uses: jobs, endings.

local job = leased_job()
if not job then return refuse_late_holder() end
end_attempt(job, args.error)
return verdict('done')
