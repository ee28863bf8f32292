#!lua flags=allow-oom
-- Uses: jobs, endings, finishing.
-- Needs no replica: a claim only keeps a job moving.
-- A finisher's progress, which puts off the time when another may claim its job.

local job = leased_job()
if not job then return refuse_late_holder() end

job.finishing.frames, job.finishing.heard_at = math.max(job.finishing.frames, args.frames), now
put_in_line(finishing_line(job), job.tenant, job.id, now + args.lease_ms)
save_job(job)
return verdict('done')
