#!lua flags=no-writes
-- The drained hosts, and the jobs that each host holds a fence on. It asks the jobs and not the groups, since a group
-- is free while its sink still uploads, and seems lost for a moment after Redis has been away.

local drains, jobs = {}, {}
local drained = redis.call('HGETALL', key('drained_hosts'))
for i = 1, #drained, 2 do drains[drained[i]] = cjson.decode(drained[i + 1]) end

local function add(host, id)
  jobs[host] = jobs[host] or {}
  table.insert(jobs[host], id)
end

-- A group's id is HOST-NONCE-gN. The raw text is several times as quick to search as to decode.
for _, id in ipairs(redis.call('ZRANGE', key('running'), 0, -1)) do
  local status = redis.call('HGET', key('job', id), 'status') or ''
  local _, before = status:find('"group":"', 1, true)
  local host = before and status:match('^([^"]*)%-%x+%-g%d+"', before + 1)
  if host then add(host, id) end
end

local claimed = redis.call('HGETALL', key('finishing_hosts'))
for i = 1, #claimed, 2 do add(claimed[i + 1], claimed[i]) end
return cjson.encode({drains = drains, jobs = jobs})
