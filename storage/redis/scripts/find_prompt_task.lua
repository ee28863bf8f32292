#!lua flags=no-writes
-- Uses: prompt_tasks.
-- By its id, or by its idempotency key.

local task = args.id and own_prompt_task(args.id) or keyed_prompt_task()
-- A key's task is acknowledged by this answer, and a primary that has been replaced lacks the latest.
if args.idempotency_key or not task then require_confirmed() end
return task or 'null'
