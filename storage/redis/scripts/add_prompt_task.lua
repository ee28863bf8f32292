#!lua
-- Uses: prompt_tasks, accepting.
-- Answers with the task, which is ARGV[3], or with the earlier one of its idempotency key.

local MOST_TASKS = 500

local earlier = own_prompt_task(args.id) or keyed_prompt_task()
if earlier then return earlier end
if memory_is_short() then return redis.error_reply('OOM memory is nine tenths full') end

local record, index = key('prompt_task', args.id), key('prompt_tasks', args.tenant)
-- An entry has all that a list's filters ask, so that they read no prompts.
local entry = table.concat({args.id, args.profile, args.model}, ' ')
redis.call('HSET', record, 'tenant', args.tenant, 'entry', entry, 'task', ARGV[3])
redis.call('PEXPIRE', record, WEEK_MS)
if args.idempotency_key then
  redis.call('HSET', record, 'idempotency_key', args.idempotency_key)
  redis.call('SET', key('prompt_key', args.idempotency_key), args.id, 'PX', WEEK_MS)
end

if redis.call('ZCARD', index) >= MOST_TASKS then
  forget_prompt_task(redis.call('ZPOPMIN', index)[1]:match('%S+'))
end
redis.call('ZADD', index, 0, entry)
redis.call('PEXPIRE', index, WEEK_MS)
return ARGV[3]
