#!lua flags=no-writes
-- Uses: jobs.
-- One slice of a search: jobs that have the fields and may have the text, each with the place that follows it.
-- Running jobs come first, then waiting, held and ended ones, each newest first. Packed jobs go on where 'ended' stops.

local MOST_JOBS = 500

local text = args.text
local longest_word = ''
for word in text:gmatch('[%w\128-\255]+') do
  if #word > #longest_word then longest_word = word end
end

local function has(whole, part) return whole:find(part, 1, true) end

-- Only the caller can fold the case of what is not ASCII. The text to find comes folded.
local function may_have_word(raw) return has(raw:lower(), longest_word) or not raw:find('^[\1-\127]*$') end

local function has_fields(job)
  for name, value in pairs(args.fields) do
    if job[name] ~= value then return false end
  end
  return true
end

-- Most jobs are ruled out by their raw text, which is quicker than decoding it.
local function may_match(id)
  local status = read_field(key('job', id), 'status')
  if not status then return false end
  for name, value in pairs(args.fields) do
    if not has(status, '"' .. name .. '":' .. cjson.encode(value)) then return false end
  end
  local request = text ~= '' and read_field(key('job', id), 'request')
  if request and not may_have_word(status) and not may_have_word(request) then return false end
  local job = cjson.decode(status)
  return job.version <= LATEST_VERSION and has_fields(job)
end

local found = {}
local function add(json, place) found[#found + 1] = '{"job":' .. json .. ',"next":"' .. place .. '"}' end
local function is_full() return #found == args.limit or not has_budget() end
local function answer(place) return '{"candidates":' .. json_list(found) .. ',"next":"' .. place .. '"}' end

if redis.call('EXISTS', key('job', text)) == 1 then
  local job = known_job(text)
  if job and has_fields(job) then add(job_json(text), '') end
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
index, after = index or first, after or ''

-- Anything in 'ended' that is older than a packed job is the trace of a deleted one.
local from, to = after ~= '' and '(' .. after or '+inf', index == 'ended' and redis.call('GET', key('packed_until')) or 0
local page = redis.call('ZREVRANGEBYSCORE', key(index), from, to, 'WITHSCORES', 'LIMIT', 0, MOST_JOBS)
for i = 1, #page, 2 do
  if is_full() then return answer(index .. ':' .. after) end
  after = page[i + 1]
  if may_match(page[i]) then add(job_json(page[i]), index .. ':' .. after) end
end
if #page == 2 * MOST_JOBS then return answer(index .. ':' .. after) end
if index ~= 'ended' then return answer(following[index] and following[index] .. ':' or '') end

local looked = #page > 0 or args.limit == 0
for job in packed_beyond(tonumber(after) or 2 ^ 53, -1) do
  if looked and is_full() then return answer('ended:' .. after) end
  looked, after = true, job.change
  if has_fields(job) then add(packed_job_json(job), 'ended:' .. after) end
end
return answer('')
