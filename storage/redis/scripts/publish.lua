#!lua flags=allow-oom
-- Uses: figures, groups, jobs, endings.
-- Points the job at a video that is already in the object store, under a key of this attempt's own.

local STRIKES_TO_QUARANTINE, QUARANTINE_LEASES = 3, 30

local job = leased_job()
if not job then
  local current = load_job(args.lease.job)
  local video = current and (current.video or current.draft)
  if video and video.key == args.video.key then return verdict('done') end
  if current and current.video_mark == video_mark(args.video.key) then return verdict('done') end
  return refuse_late_holder()
end

-- The job was sound after all, so the other groups that failed it are suspect. A success clears a group.
local judged = {[job.group] = true}
local winner = load_group(job.group)
if winner and winner.strikes > 0 then
  winner.strikes = 0
  save_group(winner)
end
for _, id in ipairs(job.failed_on) do
  local group = not judged[id] and load_group(id)
  judged[id] = true
  if group then
    group.strikes = group.strikes + 1
    if group.strikes >= STRIKES_TO_QUARANTINE then group.quarantined_until = now + QUARANTINE_LEASES * args.lease_ms end
    save_group(group)
    hint('capacity', id)
  end
end

observe('latency', job.priority, seconds_since(job.created_at))
local measured = args.progress.measured
local runs = job.work.steps - #(job.work.skipped or {})
for _, weight in ipairs(job.work.weights or {}) do runs = runs + weight - 1 end
for stage, seconds in pairs({step = measured.step, denoise = measured.step * runs, decode = measured.decode,
                             finalize = measured.finalize}) do
  if seconds > 0 then observe('stage', job.profile .. ' ' .. stage, seconds) end
end

job.last_frame, job.master, job.progress, job.warnings = args.tail, args.master, args.progress, args.warnings
if job.unlike_preview then
  table.insert(job.warnings, {code = 'mixed_weights', message = 'the weights changed after its pause, so it was begun ' ..
      'anew and may differ from its preview'})
end
if job.has_formats then
  job.draft = args.video
  begin_finishing(job)
else
  job.video = args.video
  end_job(job, 'succeeded')
end
return verdict('done')
