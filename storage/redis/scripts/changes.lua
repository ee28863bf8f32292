#!lua flags=no-writes
-- Uses: groups, jobs.
-- 'live' and 'ended' hold each job once, scored by the number of its last change.

local PAGE, RECENT = 500, 100
local changes = {now = now, jobs = {}, deleted = {}, groups = judged_groups(), cursor = args.cursor, more = false}

-- To the scheduler, a pause is every group drained.
if paused() then
  for _, group in ipairs(changes.groups) do group.drained = true end
end

if args.cursor.ended < 0 then
  args.cursor.ended = tonumber(redis.call('ZREVRANGE', key('ended'), RECENT, RECENT, 'WITHSCORES')[2] or 0)
end

for _, index in ipairs({'ended', 'live'}) do
  local page = redis.call('ZRANGEBYSCORE', key(index), args.cursor[index] + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  for i = 1, #page, 2 do
    local job = peek_job(page[i])
    if not job then
      table.insert(changes.deleted, page[i])
    elseif job.version <= LATEST_VERSION then
      table.insert(changes.jobs, job)
    end
    args.cursor[index] = tonumber(page[i + 1])
  end
  if #page == 2 * PAGE then changes.more = true end
end

-- If Redis has lost writes, the cursor is ahead of them and what the caller remembers is wrong.
local latest = tonumber(redis.call('GET', key('changes')) or 0)
if math.max(args.cursor.live, args.cursor.ended) > latest then return redis.error_reply('REWOUND Redis lost writes') end
return cjson.encode(changes)
