-- Prompts that were written out for MiniMax's clients, who come back for them by id.

local function forget_prompt_task(id)
  local tenant, entry, idempotency_key = unpack(redis.call('HMGET', key('prompt_task', id), 'tenant', 'entry', 'idempotency_key'))
  if not tenant then return end
  redis.call('ZREM', key('prompt_tasks', tenant), entry)
  if idempotency_key then redis.call('DEL', key('prompt_key', idempotency_key)) end
  redis.call('DEL', key('prompt_task', id))
end

-- The calling tenant's task, as JSON.
local function own_prompt_task(id)
  local tenant, task = unpack(redis.call('HMGET', key('prompt_task', id), 'tenant', 'task'))
  return tenant == args.tenant and task
end

local function keyed_prompt_task()
  local id = args.idempotency_key and redis.call('GET', key('prompt_key', args.idempotency_key))
  return id and own_prompt_task(id)
end
