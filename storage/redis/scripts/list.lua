#!lua flags=no-writes
-- Uses: jobs.
-- Ids rise with time, so a page can start after a job that has since been deleted. It reads one slice of a page,
-- and says where the next starts.

local SLICE = 300

local from = args.after and '(' .. args.after
local count = args.status and SLICE or args.limit + 1
local ids
if args.ascending then
  ids = redis.call('ZRANGEBYLEX', key('tenant', args.tenant), from or '-', '+', 'LIMIT', 0, count)
else
  ids = redis.call('ZREVRANGEBYLEX', key('tenant', args.tenant), from or '+', '-', 'LIMIT', 0, count)
end

local jobs, bytes = {}, 0
local function answer(rest) return '{"jobs":' .. json_list(jobs) .. ',"bytes":' .. bytes .. ',' .. rest .. '}' end

local wants_live = args.status == 'queued' or args.status == 'in_progress'
for _, id in ipairs(ids) do
  local matches = not args.status
      or ((redis.call('ZSCORE', key('live'), id) ~= false) == wants_live and status_of(load_job(id)) == args.status)
  if matches then
    if #jobs == args.limit then return answer('"more":true') end
    load_job(id)
    jobs[#jobs + 1] = job_json(id)
    bytes = bytes + #jobs[#jobs]
  end
  if not has_budget() then return answer('"next":' .. cjson.encode(id)) end
end
return answer(#ids == count and '"next":' .. cjson.encode(ids[count]) or '"more":false')
