#!lua flags=allow-oom
-- Uses: jobs, endings, finishing.
-- A finisher's progress, its `error`, or the `files` that it has put in the object store.

local job = leased_job()
if not job then
  local current = load_job(args.lease.job)
  return current and current.finished_by == args.lease.fence and verdict('done') or refuse_late_holder()
end

if args.error then
  release_claim(job, args.error)
elseif args.files then
  job.video, job.draft, job.files, job.finished_by = args.video or job.draft, nil, args.files, job.fence
  job.warnings = job.warnings or {}
  for _, warning in ipairs(args.warnings) do table.insert(job.warnings, warning) end
  end_job(job, 'succeeded')
else
  job.finishing.frames, job.finishing.heard_at = math.max(job.finishing.frames, args.frames), now
  put_in_line(finishing_line(job), job.tenant, job.id, now + args.lease_ms)
  save_job(job)
end
return verdict('done')
