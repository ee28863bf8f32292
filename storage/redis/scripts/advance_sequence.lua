#!lua flags=allow-oom
-- Uses: jobs, endings, accepting.
-- Does what a look at a sequence called for. A shot's id is fixed in the plan, so no shot gets a second job.

local job = schedulable_job(args.job)
if not job or job.state ~= 'shooting' or args.number < (job.looked or 0) then return verdict('stale') end

-- A full queue must not stall what was accepted, but the tenant's quota holds.
for _, new in ipairs(args.start) do
  local id = new.status.id
  local planned = redis.call('SISMEMBER', key('shot_of', id), job.id) == 1 and not peek_job(id)
  if planned and within_quota(job, 1) then save_job(accept_job(new)) end
end

if not args.changed then return verdict('done') end
job.looked, job.summary, job.gpu_seconds = args.number, args.summary, args.gpu_seconds
job.model, job.warnings = args.model, args.warnings
job.progress.stage = job.summary.begun and 'denoising' or 'queued'
if args.error then
  end_job(job, 'failed', args.error)
elseif args.complete then
  begin_finishing(job)
else
  save_job(job)
end
return verdict('done')
