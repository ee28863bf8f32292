#!lua flags=allow-oom
-- Uses: charging, groups, jobs.
-- Needs no replica: the next report says it all again.
-- A group's heartbeat, which also gives back its last lease and fetches the next, or an order to load another profile.
--
-- Only this script frees a group, so the scheduler never sees it free without also seeing the state that the attempt
-- left it in.

local DETAILS_MS = 3600 * 1000 -- Longer than a silent group is listed.

local function returning_or_new_group()
  local standing = redis.call('GETDEL', key('absent_group', args.report.id))
  return standing and cjson.decode(standing) or {version = RECORD_VERSION, strikes = 0, quarantined_until = 0}
end

-- The demo model is what a forgotten --model gives, so it is a step down from any other of its grade.
local function is_worse(model, weights)
  if grade_of(model) ~= weights.grade then return grade_of(model) < weights.grade end
  return model.demo and not weights.demo
end

-- A profile gets its weights from the first group to load it. A stand-in loads soonest, so it gives way to a better
-- model, unless an operator chose it. Stopping all of a profile's groups and then starting others is a change on purpose
-- too, unless it is for the worse.
local function offer_weights(group)
  local profile, model = group.report.profile, group.report.model
  local weights = profile_weights(profile)
  group.loaded = group.loaded or {}
  local first_time = group.loaded[profile] ~= model.fingerprint
  group.loaded[profile] = model.fingerprint

  if not weights then return set_profile_weights(group.report) end
  if weights.fingerprint == model.fingerprint then
    if weights.vacant then set_profile_weights(group.report, weights.chosen) end
  elseif (grade_of(model) > weights.grade and not weights.chosen)
      or (weights.vacant and first_time and not is_worse(model, weights)) then
    set_profile_weights(group.report)
  end
end

local group = load_group(args.report.id) or returning_or_new_group()
local job = group.lease and load_job(group.lease.job)
local changed = not group.report or group.report.state ~= args.report.state or now >= group.deadline
local had = group.report and group.report.model and group.report.profile
if args.report.model and had ~= args.report.profile then group.loaded_at, changed = now, true end
group.report, group.deadline = args.report, now + args.lease_ms
if group.ordered and not offers(group, group.ordered) then group.ordered, changed = nil, true end

if args.report.model then offer_weights(group) end

local reply = cjson.encode({verdict = 'done', profile = group.ordered, expected_weights = expected_weights(group)})
if group.lease then
  local current = job and job.fence == group.lease.fence
  if not current or group.lease.fence == args.finished then
    if current then
      leave_gpu(job)
      save_job(job)
    end
    group.lease, changed = nil, true
  elseif group.lease.fence ~= args.holding then
    job.delivered, job.deadline = true, now + args.lease_ms
    save_job(job)
    reply = '{"fleet_size":' .. redis.call('HLEN', key('groups')) .. ',"job":' .. job_json(job.id) .. '}'
  end
end
if group.restart_life ~= args.report.restarts then group.restart_life = nil end
if group.restart_life then hint_group(args.report.id, 'restart', args.report.id .. ' ' .. group.restart_life) end
save_group(group)
redis.call('SET', key('group_details', group.report.id), ARGV[3], 'PX', DETAILS_MS)
if changed then hint('capacity', group.report.id) end
return reply
