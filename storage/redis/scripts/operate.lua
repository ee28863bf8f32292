#!lua flags=allow-oom
-- Uses: groups, jobs, endings.
-- Does what an operator asks, and adds it to the audit log. An action with no function here was done elsewhere.

local AUDIT_LOG_LENGTH = 10000

local entry = args.entry
local next_page -- Set by an action that has more groups to go through before it can be done.

local function on_job(change)
  return function()
    local job = load_job(entry.subject)
    if not job then return 'missing' end
    return change(job)
  end
end

local function on_group(change)
  return function()
    local group = load_group(entry.subject)
    if not group or group.version ~= RECORD_VERSION then return 'missing' end
    local refusal = change(group)
    if refusal then return refusal end
    save_group(group)
    hint_group(entry.subject, 'group')
    hint('capacity', entry.subject)
  end
end

-- The groups' records stay as they are, so that one which was drained by itself still is when its host is resumed.
local function on_host(change)
  return function()
    change(key('drained_hosts'), entry.subject)
    hint('capacity', '')
    hint('finishing', '')
  end
end

local actions = {
  ['queue.pause'] = function() redis.call('SET', key('paused'), cjson.encode({version = RECORD_VERSION})) end,
  ['queue.resume'] = function()
    redis.call('DEL', key('paused'))
    hint('capacity', '')
  end,

  ['job.cancel'] = on_job(function(job)
    if ended(job) then return 'stale' end
    cancel_job(job, 'The job was cancelled by an operator.')
  end),
  ['job.priority'] = on_job(function(job)
    if job.state ~= 'waiting' then return 'stale' end
    if job.priority == entry.detail then return end
    log_event(job, 'reprioritised', {note = 'from ' .. job.priority .. ' to ' .. entry.detail})
    job.priority = entry.detail
    save_job(job)
  end),

  ['host.drain'] = on_host(function(drains, host)
    redis.call('HSETNX', drains, host, cjson.encode({version = RECORD_VERSION, at = now, by = entry.by}))
  end),
  ['host.resume'] = on_host(function(drains, host) redis.call('HDEL', drains, host) end),

  ['group.drain'] = on_group(function(group) group.drained = true end),
  ['group.resume'] = on_group(function(group)
    if host_drained(group.report.host) then return 'stale' end
    group.drained = nil
  end),
  ['group.unquarantine'] = on_group(function(group) group.strikes, group.quarantined_until = 0, 0 end),
  -- The groups that serve the profile now go on with their weights until they are stopped.
  ['group.roll-out'] = on_group(function(group)
    if not group.report.model then return 'stale' end
    local profile = group.report.profile
    local before = profile_weights(profile)
    if before and before.fingerprint ~= group.report.model.fingerprint and before.grade >= grade_of(group.report.model) then
      local records, page = group_page(args.page or '0')
      for _, other in ipairs(decode_groups(records)) do
        if other.report.id ~= group.report.id and (other.loaded or {})[profile] == before.fingerprint then
          other.outgoing = other.outgoing or {}
          other.outgoing[profile] = before.fingerprint
          save_group(other)
        end
      end
      if page ~= '0' then
        next_page = page
        return 'stale'
      end
    end
    set_profile_weights(group.report, true)
  end),
  ['group.restart'] = on_group(function(group)
    if now >= group.deadline or not group.report.model then return 'stale' end
    group.restart_life = group.report.restarts
  end),
}

local refusal = actions[entry.action] and actions[entry.action]()
if refusal then return cjson.encode({verdict = refusal, next_page = next_page}) end

entry.version, entry.at, entry.number = RECORD_VERSION, now, next_change()
redis.call('ZADD', key('trail'), entry.number, cjson.encode(entry))
redis.call('ZREMRANGEBYRANK', key('trail'), 0, -AUDIT_LOG_LENGTH - 1)
return verdict('done')
