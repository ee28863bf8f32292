#!lua flags=allow-oom
-- Uses: groups, jobs, endings.
-- Removes the records whose time is up, and lists the jobs whose objects need tidying.

local BATCH, SESSION_RECHECK_MS, YEAR_MS = 100, 60000, 52 * WEEK_MS
local FEW = 10 -- So many are tidied, however much else there is to do.

local function due(index, time) return redis.call('ZRANGEBYSCORE', key(index), '-inf', time, 'LIMIT', 0, BATCH) end

local function expire(id, job)
  if job then
    remove_record(job, 'its retention ended')
    redis.call('SET', key('expired', id), job.tenant, 'PX', WEEK_MS)
  end
  for _, index in ipairs({'finished', 'remnants', 'ended'}) do redis.call('ZREM', key(index), id) end
end

-- An earlier release cannot read a packed job. So where there are jobs from before, none is packed for a day, in which
-- the upgrade can be finished or undone.
redis.call('SET', key('packing_from'), now + redis.call('EXISTS', key('ended')) * DAY_MS, 'NX')

-- Migration: format 1 first had one index, 'expiry', by a time that was fixed in each job.
local unmigrated = due('expiry', '+inf')
for _, id in ipairs(unmigrated) do
  local job = peek_job(id)
  if job then
    index_ended(job)
  else
    count_vanished(id)
    redis.call('ZADD', key('remnants'), now + 60000, id)
  end
  redis.call('ZREM', key('expiry'), id)
end

-- Shots and segments are passed over, since they go by other rules.
local function expire_packed(ended_by)
  for job in packed_beyond(tonumber(redis.call('GET', key('packs_expired')) or 0), 1) do
    if job.ended_at > ended_by then return end
    if not job.is_shot and not job.session then expire(job.id, job) end
    redis.call('SET', key('packs_expired'), job.change)
    if not has_budget() then return end
  end
end

if args.retention_ms then expire_packed(now - args.retention_ms) end
for _, id in ipairs(args.retention_ms and due('finished', now - args.retention_ms) or {}) do
  if not has_budget() then break end
  local job = peek_job(id)
  if not job or is_known(job) then expire(id, job) end
end

for _, id in ipairs(due('remnants', now)) do
  if not has_budget() then break end
  local job = peek_job(id)
  if job and redis.call('EXISTS', key('session', job.session or '')) == 1 then
    redis.call('ZADD', key('remnants'), now + SESSION_RECHECK_MS, id) -- Its video is still to be joined.
  elseif not job or is_known(job) then
    expire(id, job)
  end
end

-- A webhook can be read and replayed for as long as its job is kept.
for _, id in ipairs(due('webhook_expiry', now)) do
  if redis.call('EXISTS', key('job', id), key('batch', id:match('^[^-]*'))) > 0 then
    redis.call('ZADD', key('webhook_expiry'), now + math.min(args.retention_ms or WEEK_MS, WEEK_MS), id)
  else
    redis.call('DEL', key('webhook', id))
    redis.call('ZREM', key('webhooks'), id)
    redis.call('ZREM', key('webhook_expiry'), id)
  end
end

-- A silent group may come back, and is then as drained or as suspect as it was. Each sweep looks at the next page.
local records, next_page = group_page(redis.call('GETDEL', key('group_page')) or '0')
if next_page ~= '0' then redis.call('SET', key('group_page'), next_page) end
for _, group in ipairs(decode_groups(records)) do
  if now > group.deadline + 3 * args.lease_ms then
    redis.call('HDEL', key('groups'), group.report.id)
    local standing = {version = RECORD_VERSION, drained = group.drained, strikes = group.strikes,
                      quarantined_until = group.quarantined_until, outgoing = group.outgoing, loaded = group.loaded}
    redis.call('SET', key('absent_group', group.report.id), cjson.encode(standing), 'PX', YEAR_MS)
  end
end

for _, id in ipairs(due('litter_postponed', now)) do
  redis.call('ZREM', key('litter_postponed'), id)
  ask_cleanup(id)
end

local cleanups, cut_short = {}, not has_budget()
local marks = backing_up() and {} or redis.call('ZRANGE', key('litter'), 0, BATCH - 1, 'WITHSCORES')
for i = 1, #marks, 2 do
  if i > 2 * FEW and not has_budget() then break end
  local id, job = marks[i], peek_job(marks[i])
  if not job or (is_known(job) and ended(job)) then
    local reason = not job and redis.call('HGET', key('discarded'), id)
    table.insert(cleanups, {job = id, mark = tonumber(marks[i + 1]), discarded = reason or ''})
  elseif job.version <= LATEST_VERSION then
    redis.call('ZREM', key('litter'), id) -- An attempt may still need its objects. Its end marks it again.
  end
end
local has_backlog = #cleanups > 0 and (#marks == 2 * BATCH or not has_budget())
return cjson.encode({cleanups = cleanups, more = has_backlog or cut_short or #unmigrated == BATCH})
