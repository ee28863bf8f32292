#!lua flags=no-writes
-- Uses: jobs.
-- Ids rise with time, so a page can start after a job that has since been deleted. It reads one slice of a page,
-- and says where the next starts. It goes through the tenant's jobs, or through the `ids` that it is given.

local SLICE = 300

local index = key('tenant', args.tenant)
local count = args.status and SLICE or args.limit + 1
local ids = args.ids or ids_after(index, args.after, args.ascending, count)

-- Whether list_candidates.lua would have less to read.
local has_shortcut = args.status ~= nil and args.status ~= 'completed'
    and redis.call('ZCARD', index) > redis.call('ZCARD', key(args.status == 'failed' and 'ended' or 'live'))

local jobs, bytes = {}, 0
local function answer(rest)
  rest.bytes, rest.has_shortcut = bytes, has_shortcut
  return '{"jobs":' .. json_list(jobs) .. ',' .. cjson.encode(rest):sub(2)
end

local wants_live = args.status == 'queued' or args.status == 'in_progress'
for _, id in ipairs(ids) do
  local job = (not args.status or (redis.call('ZSCORE', key('live'), id) ~= false) == wants_live) and load_job(id)
  if job and (not args.status or status_of(job) == args.status) then
    if #jobs == args.limit then return answer({more = true}) end
    jobs[#jobs + 1] = job.place and packed_job_json(job) or job_json(id)
    bytes = bytes + #jobs[#jobs] + (job.opened_bytes or 0)
  end
  if not has_budget() then return answer({next = id}) end
end
return answer({next = not args.ids and #ids == count and ids[count] or nil})
