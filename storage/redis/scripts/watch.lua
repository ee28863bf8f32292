#!lua flags=allow-oom
-- Uses: jobs, previews.
-- Counts as a read: it only asks for previews.
-- Finds a job and asks for its previews. The verdict is 'watched' if somebody already had.

local job = own_job()
if not job then
  require_confirmed()
  return verdict('missing')
end
return with_job(ask_for_previews(job) and 'watched' or 'done', job.id)
