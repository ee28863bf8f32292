#!lua flags=allow-oom
-- Uses: jobs, endings, finishing.
-- A finisher's `error`, or the `files` that it has put in the object store.

local job = leased_job()
if not job then
  local current = load_job(args.lease.job)
  return current and current.finished_by == args.lease.fence and verdict('done') or refuse_late_holder()
end

if args.error then
  release_claim(job, args.error)
else
  job.video, job.draft, job.files, job.finished_by = args.video or job.draft, nil, args.files, job.fence
  job.warnings = job.warnings or {}
  for _, warning in ipairs(args.warnings) do table.insert(job.warnings, warning) end
  end_job(job, 'succeeded')
end
return verdict('done')
