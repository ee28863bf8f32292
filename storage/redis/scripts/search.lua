#!lua flags=no-writes
-- Uses: jobs.
-- One slice of a search: it reads little enough to hold nobody up, and says where the next slice starts.
-- Running jobs come first, then waiting, held and ended ones, each newest first.

local MOST_JOBS = 500

local text = args.text:lower()
local longest_word = ''
for word in text:gmatch('[%w\128-\255]+') do
  if #word > #longest_word then longest_word = word end
end

local function has(whole, part) return whole:find(part, 1, true) end

local function mentions_text(job, request)
  local places = {job.id, job.tenant, job.profile, job.group or '', job.session or '', job.batch or '', job.request_id or '', request.spec.prompt}
  if job.error then places[#places + 1] = job.error.code .. ' ' .. job.error.message end
  for _, value in pairs(request.metadata or {}) do places[#places + 1] = value end
  return has(table.concat(places, '\n'):lower(), text)
end

-- Most jobs are ruled out by their raw text, which is quicker than decoding it.
local function matches(id)
  local status = read_field(key('job', id), 'status')
  if not status then return false end
  for name, value in pairs(args.fields) do
    if not has(status, '"' .. name .. '":' .. cjson.encode(value)) then return false end
  end
  local request = text ~= '' and read_field(key('job', id), 'request')
  if request and not has(status:lower(), longest_word) and not has(request:lower(), longest_word) then return false end
  local job = cjson.decode(status)
  return job.version <= LATEST_VERSION and (not request or mentions_text(job, cjson.decode(request)))
end

local found = {}
local function answer(place) return '{"jobs":[' .. table.concat(found, ',') .. '],"next":' .. cjson.encode(place) .. '}' end

if redis.call('EXISTS', key('job', text)) == 1 then
  found[1] = matches(text) and job_json(text) or nil
  return answer('')
end

local state, first, following = args.fields.state, 'running', {running = 'waiting', waiting = 'held', held = 'ended'}
if state == 'running' or state == 'waiting' then
  first, following = state, {}
elseif state and not ended({state = state}) then
  first, following = 'held', {}
elseif state then
  first = 'ended'
end

local index, after = args.after:match('^(%a+):(.*)$')
index, after = index or first, after ~= '' and after or nil

local from = after and '(' .. after or '+inf'
local page = redis.call('ZREVRANGEBYSCORE', key(index), from, '-inf', 'WITHSCORES', 'LIMIT', 0, MOST_JOBS)
for i = 1, #page, 2 do
  if #found == args.limit or not has_budget() then return answer(index .. ':' .. (page[i - 1] or after or '')) end
  if matches(page[i]) then found[#found + 1] = job_json(page[i]) end
end
if #page == 2 * MOST_JOBS then return answer(index .. ':' .. page[#page]) end
return answer(following[index] and following[index] .. ':' or '')
