#!lua flags=allow-oom
-- Uses: allowances, jobs.
-- Gives a key's weight and limits to one page of its unfinished jobs, and says where the next page starts.
-- A job that changes meanwhile moves to the end of 'live', so none is missed.

local PAGE, MOST_SAVED = 500, 100

local allowance = allowance_of(args.id)
if not allowance then return '{}' end

local function differs(old)
  return old.weight ~= allowance.weight or old.max_queued ~= allowance.max_queued or old.max_running ~= allowance.max_running
end

local saved = 0
local page = redis.call('ZRANGEBYSCORE', key('live'), args.after + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
for i = 1, #page, 2 do
  local status = redis.call('HGET', key('job', page[i]), 'status') or ''
  local job = status:find(args.id, 1, true) and schedulable_job(page[i])
  if job and job.key == args.id and differs(job.allowance) then
    job.allowance = allowance
    save_job(job)
    saved = saved + 1
  end
  if saved == MOST_SAVED or i + 1 == 2 * PAGE then return '{"next":' .. page[i + 1] .. '}' end
end
hint('capacity', '')
return '{}'
