#!lua flags=allow-oom
-- Uses: jobs.
-- Needs no replica: the next preview replaces it.
-- Points the job at a preview that is already in the object store.

local job = leased_job()
if not job then return refuse_late_holder() end
if not job.preview or job.preview.key ~= args.preview.key or job.preview.step < args.preview.step then
  job.preview = args.preview
  save_job(job)
end
return verdict('done')
