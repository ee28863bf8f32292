#!lua flags=allow-oom
-- Uses: figures, groups, jobs, postponing.
-- Needs no replica: a grant that is lost leaves a fence that is refused.
-- Each grant sets one fence on a job and on a whole group, and has a verdict of its own.

if deposed() then return verdict('deposed') end

local function carry_out(grant)
  local job, group = schedulable_job(grant.job), load_group(grant.group)
  if not job then return 'missing' end

  local fence = args.term.number .. '-' .. grant.attempt .. '-' .. grant.nonce
  if job.fence == fence then return 'done' end
  if job.state ~= 'waiting' or job.attempts + 1 ~= grant.attempt or now < job.not_before then return 'stale' end
  if not group or group.lease or group.report.state ~= 'ready' or now >= group.deadline then return 'stale' end
  if group.report.profile ~= job.profile or (group.ordered or job.profile) ~= job.profile then return 'stale' end
  if group.drained or host_drained(group.report.host) or paused() then return 'stale' end
  if now < group.quarantined_until or expected_weights(group) then return 'stale' end
  if postpone_if_spent(job) then
    save_job(job)
    return 'stale'
  end

  job.state, job.attempts, job.fence = 'running', grant.attempt, fence
  job.group, job.group_size, job.model, job.on_gpu = grant.group, #group.report.ranks, group.report.model, true
  job.granted_at, job.deadline, job.delivered = now, now + args.lease_ms, false
  job.estimate, job.preemptible, job.preempted = grant.estimate, grant.preemptible, false
  if job.checkpoint and job.checkpoint.fingerprint ~= job.model.fingerprint then
    job.checkpoint, job.preview, job.unlike_preview = nil, nil, job.continued
  end
  job.progress = {stage = 'preparing', step = job.checkpoint and job.checkpoint.step or 0}
  tally('leases', 'granted')
  if job.attempts == 1 then
    observe('wait', job.priority, seconds_since(job.created_at))
    trend('started', seconds_since(job.created_at))
  end
  log_event(job, 'granted')
  save_job(job)

  group.lease, group.ordered = {job = job.id, fence = fence}, nil
  save_group(group)
  hint_group(grant.group, 'group')
  return 'done'
end

local verdicts = {}
for i, grant in ipairs(args.grants) do verdicts[i] = carry_out(grant) end
return cjson.encode({verdict = 'done', verdicts = verdicts})
