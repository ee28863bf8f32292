#!lua flags=allow-oom
-- Uses: jobs, webhooks.
-- Puts packs in the place of the records that jobs_to_pack.lua gave. ARGV[3] is the packs, one after another.

-- A larger entry ends its page, so that any page can be read whole.
local MOST_ENTRY_BYTES = 4096
-- What scripts need of some jobs, beside what they need of all.
local ALSO_NEEDED = {'session', 'is_shot', 'own_shots', 'shared', 'continued', 'finished_by'}

local function model_number(text)
  local models, digest = key('packed_models'), redis.sha1hex(text)
  local number = redis.call('HGET', models, digest)
  if number then return tonumber(number) end
  number = redis.call('HLEN', models) / 2 + 1
  redis.call('HSET', models, digest, number, number, text)
  return number
end

local function summary_of(job, offer)
  local summary = {model_number = offer.model and model_number(offer.model), has_body = offer.has_body or nil}
  for _, names in ipairs({MOVED, ALSO_NEEDED}) do
    for _, name in ipairs(names) do summary[name] = job[name] end
  end
  if not job.video then summary.batch, summary.item = job.batch, job.item end -- For an operator's retry.
  if job.video then summary.video_mark = video_mark(job.video.key) end
  if job.video and not job.session then summary.video_digest = video_digest(job.tenant, job.video.sha256) end
  return summary
end

local function append(entry, change)
  local page = redis.call('ZRANGE', key('packs'), -1, -1)[1]
  local list = page and key('pack', page)
  if not page or redis.call('LLEN', list) == PAGE_SLOTS or #redis.call('LINDEX', list, -1) > MOST_ENTRY_BYTES then
    page = change
    redis.call('ZADD', key('packs'), page, page)
  end
  return page * PAGE_SLOTS + redis.call('RPUSH', key('pack', page), entry) - 1
end

-- Redis keeps a hash compact only while it has never had a value of over 64 bytes. That much of a digest is what a submit
-- compares.
local function leave_stub(summary, pack)
  local record = key('job', summary.id)
  local idempotency_key, digest = unpack(redis.call('HMGET', record, 'idempotency_key', 'digest'))
  summary.idempotency_key, summary.digest_rest = idempotency_key or nil, digest and digest:sub(65) or nil
  local place = append(entry_of(summary, pack), summary.change)
  redis.call('DEL', record)
  redis.call('HSET', record, 'status', PACKED_STATUS, 'place', place)
  if digest then redis.call('HSET', record, 'digest', digest:sub(1, 64)) end
  return place
end

local function pack_job(job, change, offer, pack)
  local summary = summary_of(job, offer)
  summary.change, summary.opened_bytes = change, offer.opened_bytes
  local place = leave_stub(summary, pack)
  count_packed(job)
  redis.call('SET', key('packed_until'), change)
  redis.call('ZREM', key('ended'), job.id)
  redis.call('ZREM', key('finished'), job.id)
  if offer.has_history then redis.call('DEL', key('history', job.id)) end
  if summary.video_digest then
    local index, score = video_index(summary.video_digest)
    redis.call('ZADD', index, score, place)
    redis.call('SREM', key('video', job.tenant, job.video.sha256), job.id)
  end
  if not job.video and not job.session and not job.is_shot then redis.call('ZADD', key('packed_failures', job.tenant), 0, job.id) end
  if offer.has_body then
    local webhook = load_webhook(job.id)
    webhook.version = PACKED_VERSION
    redis.call('HSET', key('webhook', job.id), 'status', cjson.encode(webhook))
    redis.call('HDEL', key('webhook', job.id), 'body')
  end
end

local packed, offset = 0, 0
for _, offer in ipairs(args.jobs) do
  local pack = ARGV[3]:sub(offset + 1, offset + offer.bytes)
  offset = offset + offer.bytes
  -- Another janitor may have packed it meanwhile, or its client deleted it.
  local change = tonumber(redis.call('ZSCORE', key('ended'), offer.id))
  local status = change and redis.call('HGET', key('job', offer.id), 'status')
  if status then
    if redis.sha1hex(status) ~= offer.seen then break end
    pack_job(cjson.decode(status), change, offer, pack)
    packed = packed + 1
  end
end
return cjson.encode({packed = packed})
