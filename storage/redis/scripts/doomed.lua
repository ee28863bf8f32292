#!lua flags=allow-oom
-- Uses: jobs, kept.
-- Forgets the objects that were `removed`, and lists the next that may be. Those include LoRAs that no request has
-- named for a week.

local BATCH = 100

for _, object in ipairs(args.removed) do redis.call('ZREM', key('doomed'), object) end

local function has_unfinished_job_from(time)
  for _, index in ipairs({'waiting', 'running', 'held'}) do
    local oldest = redis.call('ZRANGE', key(index), 0, 0)[1]
    local job = oldest and peek_job(oldest)
    if job and job.created_at <= time then return true end
  end
  return false
end

local unused = redis.call('ZRANGEBYSCORE', key('lora_use'), '-inf', now - WEEK_MS, 'WITHSCORES', 'LIMIT', 0, 1)
if unused[1] then
  -- A live session's segments come up to a day after its request.
  local last_chance = unused[2] + DAY_MS
  if redis.call('HEXISTS', key('lora_holders'), unused[1]) == 1 then
    redis.call('ZADD', key('lora_use'), now, unused[1]) -- A batch has a request that names it.
  elseif has_unfinished_job_from(last_chance) then
    redis.call('ZADD', key('lora_use'), last_chance, unused[1])
  else
    doom(redis.call('HGET', key('lora_files'), unused[1]), now)
    redis.call('HDEL', key('lora_files'), unused[1])
    redis.call('ZREM', key('lora_use'), unused[1])
  end
end
if backing_up() then return cjson.encode({objects = {}}) end
return cjson.encode({objects = redis.call('ZRANGEBYSCORE', key('doomed'), '-inf', now, 'LIMIT', 0, BATCH)})
