#!lua flags=allow-oom
-- Uses: jobs, endings, accepting.
-- Does what a look at a sequence called for. A shot's id is fixed in the plan, so no shot gets a second job.

local ROOM_RECHECK_MS = 500

local job = schedulable_job(args.job)
if not job or job.state ~= 'shooting' or args.number < (job.looked or 0) then return verdict('stale') end

local waiting = 0
for _, id in ipairs(args.start[1] and job.own_shots or {}) do
  if redis.call('ZSCORE', key('waiting'), id) then waiting = waiting + 1 end
end
for _, new in ipairs(args.start) do
  if not has_budget() then break end -- The shots that it has started have it looked at again.
  local id = new.status.id
  if not may_feed(job.tenant, job.allowance.max_queued, waiting) then
    -- No shot of its own will tell it when there is room.
    if waiting == 0 then bring_forward('shooting', job.tenant, job.id, now + ROOM_RECHECK_MS) end
    break
  end
  if redis.call('SISMEMBER', key('shot_of', id), job.id) == 1 and not peek_job(id) then
    local shot = accept_job(new)
    postpone_if_spent(shot)
    save_job(shot)
    spend(#new.request)
    waiting = waiting + 1
  end
end

if not args.changed then return verdict('done') end
job.looked, job.summary = args.number, args.summary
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
