#!lua flags=no-writes
-- Uses: fleet, jobs.
-- 'live' and 'ended' hold each job once, scored by the number of its last change. Statuses are passed on as text.

local PAGE, RECENT, BUDGETS = 250, 100, 4
local changes = {now = now, deleted = {}, cursor = args.cursor, more = false, paused = paused(), version = LATEST_VERSION}
local jobs = {}

if args.cursor.ended < 0 then
  args.cursor.ended = tonumber(redis.call('ZREVRANGE', key('ended'), RECENT, RECENT, 'WITHSCORES')[2] or 0)
end

for _, index in ipairs({'ended', 'live'}) do
  local page = redis.call('ZRANGEBYSCORE', key(index), args.cursor[index] + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  for i = 1, #page, 2 do
    if not has_budget(BUDGETS) then break end
    local status = read_field(key('job', page[i]), 'status')
    table.insert(status and jobs or changes.deleted, status or page[i])
    args.cursor[index] = tonumber(page[i + 1])
  end
  if #page == 2 * PAGE or not has_budget(BUDGETS) then changes.more = true end
end

-- If Redis has lost writes, the cursor is ahead of them and what the caller remembers is wrong.
local latest = tonumber(redis.call('GET', key('changes')) or 0)
if math.max(args.cursor.live, args.cursor.ended) > latest then return redis.error_reply('REWOUND Redis lost writes') end
local fleet = read_fleet(args.groups.named, args.groups.page)
return joined_text(object_with(changes, {jobs = array_of(jobs), fleet = fleet}))
