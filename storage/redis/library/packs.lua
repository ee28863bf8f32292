-- Uses: budget.
-- Jobs that ended a while ago, in their packed form.
--
-- A packed job is one entry: a summary, which has all that scripts need of it, and then its pack, which has the rest and
-- which only C++ can open. Entries are kept in pages, which are lists, since a list has no size at which Redis gives up
-- its compact encoding. They stand in the order of the jobs' last changes, and a page is named by that of its first.
-- The job's hash keeps the entry's place, and a status whose version has earlier releases leave the job alone.

local PACKED_VERSION, PACKED_STATUS, PAGE_SLOTS = 3, '{"version":3}', 64

-- The summary has these in a row, and then whatever else it has by name.
local COLUMNS = {'id', 'change', 'tenant', 'state', 'profile', 'priority', 'ended_at', 'model_number', 'video_digest',
                 'video_mark', 'opened_bytes'}
-- Fields of the status that are in the summary and not in the pack. So is the model, by its number.
local MOVED = {'id', 'tenant', 'state', 'profile', 'priority', 'ended_at', 'repeats'}
local PACK_LINES = {status = 1, request = 2, download_token = 3, history = 4, webhook = 5, webhook_body = 6}

local function page_and_slot(place) return key('pack', math.floor(place / PAGE_SLOTS)), place % PAGE_SLOTS end

-- Each byte of a summary is a megabyte for a million jobs. So an id's digits are kept as bytes, and these words as numbers.
local WORDS = {'succeeded', 'failed', 'cancelled', 'low', 'normal', 'high'}
local WORD_NUMBERS = {succeeded = 1, failed = 2, cancelled = 3, low = 4, normal = 5, high = 6}

local function short_id(id)
  if #id ~= 38 or not id:find('^video_[0-9a-f]*$') then return id end
  return '\0' .. id:sub(7):gsub('........', function(digits) return struct.pack('>I4', tonumber(digits, 16)) end)
end

local function whole_id(id)
  return id:byte() == 0 and string.format('video_%08x%08x%08x%08x', struct.unpack('>I4I4I4I4', id, 2)) or id
end

local function entry_of(summary, pack)
  local row, others = {}, {}
  for name, value in pairs(summary) do others[name] = value end
  others.id, others.state, others.priority = short_id(summary.id), WORD_NUMBERS[summary.state], WORD_NUMBERS[summary.priority]
  for i, name in ipairs(COLUMNS) do row[i], others[name] = others[name] or false, nil end
  others.version, others.place, others.pack = nil, nil, nil
  row[#COLUMNS + 1] = next(others) and others or nil
  return cmsgpack.pack(row) .. pack
end

-- The summary, which stands in for the job's status, with its `place` and its `pack`.
local function open_entry(entry, place)
  spend(COMMAND_BYTES + #entry)
  local offset, row = cmsgpack.unpack_one(entry)
  local job = row[#COLUMNS + 1] or {}
  for i, name in ipairs(COLUMNS) do job[name] = row[i] or nil end
  job.id, job.state, job.priority = whole_id(job.id), WORDS[job.state], WORDS[job.priority]
  job.version, job.place, job.pack = PACKED_VERSION, place, entry:sub(offset + 1)
  return job
end

local function packed_at(place) return open_entry(redis.call('LINDEX', page_and_slot(place)), place) end

local function packed_job(id)
  local place = redis.call('HGET', key('job', id), 'place')
  return place and packed_at(tonumber(place))
end

local function save_summary(job)
  local page, slot = page_and_slot(job.place)
  redis.call('LSET', page, slot, entry_of(job, job.pack))
end

-- For a loop over the packed jobs whose last change is beyond that one, upwards if `step` is 1 and downwards if -1.
local function packed_beyond(change, step)
  local page = redis.call('ZRANGE', key('packs'), change, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1)[1]
  if not page and step > 0 then page = redis.call('ZRANGE', key('packs'), 0, 0)[1] end
  local entries, slot
  return function()
    while page do
      if not entries then
        entries = redis.call('LRANGE', key('pack', page), 0, -1)
        slot = step > 0 and 0 or #entries + 1
      end
      slot = slot + step
      local entry = entries[slot]
      if not entry then
        local command, far = step > 0 and 'ZRANGEBYSCORE' or 'ZREVRANGEBYSCORE', step > 0 and '+inf' or '-inf'
        page, entries = redis.call(command, key('packs'), '(' .. page, far, 'LIMIT', 0, 1)[1], nil
      elseif entry ~= '' then
        local job = open_entry(entry, page * PAGE_SLOTS + slot - 1)
        if (job.change - change) * step > 0 then return job end
      end
    end
  end
end

-- In a reply, these stand for a pack and for a line of the last pack before them. packs.hpp puts the lines in their place.
local function pack_mark(pack) return '\1' .. #pack .. ':' .. pack end

local function line_mark(name) return '\2' .. PACK_LINES[name] end

local function packed_status_json(job)
  local moved = {}
  for _, name in ipairs(MOVED) do moved[name] = job[name] end
  local model = job.model_number and ',"model":' .. redis.call('HGET', key('packed_models'), job.model_number) or ''
  spend(job.opened_bytes) -- Its caller must parse as much.
  return pack_mark(job.pack) .. '{' .. line_mark('status') .. model .. ',' .. cjson.encode(moved):sub(2)
end

local function packed_job_json(job)
  return '{"status":' .. packed_status_json(job) .. ',"request":' .. line_mark('request') .. ',"download_token":' ..
      line_mark('download_token') .. '}'
end

-- Packed jobs are found by their videos through 48 bits of a digest, of which 16 choose a sorted set that stays small.
local function video_digest(tenant, sha256) return tonumber(redis.sha1hex(tenant .. ' ' .. sha256):sub(1, 12), 16) end

local function video_index(digest) return key('packed_videos', digest % 65536), math.floor(digest / 65536) end

local function video_mark(object) return tonumber(redis.sha1hex(object):sub(1, 8), 16) end

-- Its slot stays, empty, until the whole page can go.
local function drop_packed(job)
  local page, slot = page_and_slot(job.place)
  redis.call('LSET', page, slot, '')
  if #redis.call('LPOS', page, '', 'COUNT', 0) == redis.call('LLEN', page) then
    redis.call('DEL', page)
    redis.call('ZREM', key('packs'), math.floor(job.place / PAGE_SLOTS))
  end
  if job.video_digest then redis.call('ZREM', (video_index(job.video_digest)), job.place) end
  redis.call('ZREM', key('packed_failures', job.tenant), job.id)
  -- A webhook may outlive its job.
  if job.has_body then redis.call('HSET', key('webhook', job.id), 'pack', job.pack) end
end
