#!lua flags=allow-oom
-- Uses: groups, jobs, endings.
-- A lease that the group never fetched is handed back now, rather than left to expire. The last group to
-- leave with a profile's weights makes way for others.

local group = load_group(args.group)
local job = group and group.lease and load_job(group.lease.job)
if job and job.fence == group.lease.fence and not job.delivered then
  end_attempt(job, {blame = 'dependency', code = 'not_delivered', message = 'the group shut down'})
end
redis.call('HDEL', key('groups'), args.group)
redis.call('DEL', key('group_details', args.group))
hint('capacity', args.group)

local function has_weights(other, profile, weights)
  local fingerprint = (other.loaded or {})[profile]
  if not fingerprint then return offers(other, profile) and other.report.model end -- It may be told to load them.
  return fingerprint == weights.fingerprint or fingerprint == (other.outgoing or {})[profile]
end

-- It decodes only the records that name the profile, and nearly always the first of them is enough.
local function any_has_weights(profile, weights)
  local name, page = cjson.encode(profile), '0'
  repeat
    local records
    records, page = group_page(page)
    for _, text in ipairs(records) do
      local other = text:find(name, 1, true) and decode_groups({text})[1]
      if other and has_weights(other, profile, weights) then return true end
    end
  until page == '0'
  return false
end

for profile, fingerprint in pairs(group and group.loaded or {}) do
  local weights = profile_weights(profile)
  if weights and weights.fingerprint == fingerprint then
    weights.vacant = not any_has_weights(profile, weights)
    redis.call('HSET', key('weights'), profile, cjson.encode(weights))
  end
end
return verdict('done')
