#!lua flags=allow-oom
-- Uses: figures, groups, jobs.
-- Sets one fence on a job and on a whole group.

if deposed() then return verdict('deposed') end
local grant = args.grant
local job, group = schedulable_job(grant.job), load_group(grant.group)
if not job then return verdict('missing') end

local fence = args.term.number .. '-' .. grant.attempt .. '-' .. args.nonce
if job.fence == fence then return verdict('done') end
if job.state ~= 'waiting' or job.attempts + 1 ~= grant.attempt or now < job.not_before then return verdict('stale') end
if not group or group.lease or group.report.state ~= 'ready' or now >= group.deadline then return verdict('stale') end
if group.report.profile ~= job.profile or (group.ordered or job.profile) ~= job.profile then return verdict('stale') end
if group.drained or host_drained(group.report.host) or paused() or expected_weights(group) then return verdict('stale') end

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
hint('group', grant.group)
return verdict('done')
