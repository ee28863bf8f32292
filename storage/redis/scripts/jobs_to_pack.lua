#!lua flags=no-writes
-- Uses: jobs, webhooks.
-- The next few jobs to be packed, each with the lines of its pack. They come in the order of their ends, with none left out.

local MOST_JOBS, MOST_EVENTS, MOST_BODY_BYTES = 100, 200, 100000

local count = math.min(redis.call('ZCARD', key('ended')) - args.spared, MOST_JOBS)
local is_time = now >= tonumber(redis.call('GET', key('packing_from')) or now + 1) and redis.call('EXISTS', key('expiry')) == 0
if count <= 0 or not is_time or backing_up() then return '[]' end

-- A history or a body that is too long to read here stays where it is.
local function history_of(id)
  if redis.call('LLEN', key('history', id)) > MOST_EVENTS then return nil end
  return json_list(redis.call('LRANGE', key('history', id), 0, -1))
end

local function settled_body_of(id)
  local webhook = load_webhook(id)
  if not webhook or webhook.state == 'pending' then return nil end
  return redis.call('HSTRLEN', key('webhook', id), 'body') <= MOST_BODY_BYTES and redis.call('HGET', key('webhook', id), 'body')
end

local function unpacked_json(job)
  local id, model = job.id, not job.own_shots and job.model -- A sequence's model names its client's LoRAs.
  local status, request, token, target = unpack(redis.call('HMGET', key('job', id), 'status', 'request', 'download_token', 'webhook'))
  local history, body = history_of(id), target and settled_body_of(id)
  for _, name in ipairs(MOVED) do job[name] = nil end
  if model then job.model = nil end
  local head = {id = id, seen = redis.sha1hex(status), model = model or nil, has_history = history ~= nil, has_body = body and true}
  local lines = json_list({cjson.encode(job), request, cjson.encode(token), history or '[]', target or 'null', cjson.encode(body or '')})
  spend(#lines)
  return '{"job":' .. cjson.encode(head) .. ',"lines":' .. lines .. '}'
end

local jobs = {}
for _, id in ipairs(redis.call('ZRANGE', key('ended'), 0, count - 1)) do
  local job = peek_job(id)
  if job and (job.version > LATEST_VERSION or job.ended_at > now - args.age_ms) then break end
  jobs[#jobs + 1] = job and unpacked_json(job) or nil
  if not has_budget() then break end
end
return json_list(jobs)
