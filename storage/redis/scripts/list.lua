#!lua flags=no-writes
-- Uses: jobs.
-- Ids rise with time, so a page can start after a job that has since been deleted. With a status to match, it reads
-- one slice, which is little enough to hold nobody up, and says where the next starts.

local SLICE = 300

local from = args.after and '(' .. args.after
local count = args.status and SLICE or args.limit + 1
local ids
if args.ascending then
  ids = redis.call('ZRANGEBYLEX', key('tenant', args.tenant), from or '-', '+', 'LIMIT', 0, count)
else
  ids = redis.call('ZREVRANGEBYLEX', key('tenant', args.tenant), from or '+', '-', 'LIMIT', 0, count)
end

local jobs = {}
local function answer(rest) return '{"jobs":[' .. table.concat(jobs, ',') .. '],' .. rest .. '}' end

local wants_live = args.status == 'queued' or args.status == 'in_progress'
for _, id in ipairs(ids) do
  local matches = not args.status
      or ((redis.call('ZSCORE', key('live'), id) ~= false) == wants_live and status_of(load_job(id)) == args.status)
  if matches then
    if #jobs == args.limit then return answer('"more":true') end
    load_job(id)
    jobs[#jobs + 1] = job_json(id)
  end
end
return answer(#ids == count and '"next":' .. cjson.encode(ids[count]) or '"more":false')
