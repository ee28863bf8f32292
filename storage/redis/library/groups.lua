-- Groups' records, and the weights that each profile is served with.

local GROUPS_AT_ONCE = 64

local function load_group(id)
  local text = redis.call('HGET', key('groups'), id)
  return text and cjson.decode(text)
end

local function save_group(group) redis.call('HSET', key('groups'), group.report.id, cjson.encode(group)) end

local function host_drained(host) return redis.call('HEXISTS', key('drained_hosts'), host) == 1 end

local function offers(group, profile)
  for _, offered in ipairs(group.report.profiles or {}) do
    if offered == profile then return true end
  end
  return false
end

-- A profile is served with one set of weights, which the hash 'weights' names by its fingerprint.
local function profile_weights(profile)
  local text = redis.call('HGET', key('weights'), profile)
  return text and cjson.decode(text)
end

-- No model at all, a toy or random weights, or trained ones.
local function grade_of(model)
  if model.fingerprint:sub(1, 4) == 'null' then return 0 end
  return (model.synthetic or model.demo) and 1 or 2
end

local function set_profile_weights(report, chosen)
  local model = report.model
  local weights = {fingerprint = model.fingerprint, grade = grade_of(model), demo = model.demo, chosen = chosen}
  redis.call('HSET', key('weights'), report.profile, cjson.encode(weights))
end

-- The fingerprint that the group should have, if it has another. One from before a rollout may keep its own.
local function expected_weights(group)
  local report = group.report
  local weights = report.model and profile_weights(report.profile)
  if not weights or weights.fingerprint == report.model.fingerprint then return end
  if (group.outgoing or {})[report.profile] ~= report.model.fingerprint then return weights.fingerprint end
end

-- Some records as text, the page that follows, and their ids. The first page is '0', and it also follows the last.
local function group_page(page)
  local scan, records, ids = redis.call('HSCAN', key('groups'), page, 'COUNT', GROUPS_AT_ONCE), {}, {}
  for i = 2, #scan[2], 2 do ids[i / 2], records[i / 2] = scan[2][i - 1], scan[2][i] end
  return records, scan[1], ids
end

local function decode_groups(records)
  local groups = {}
  for _, text in ipairs(records) do
    local group = cjson.decode(text)
    if group.version == RECORD_VERSION then groups[#groups + 1] = group end
  end
  return groups
end
