#!lua flags=allow-oom
-- Uses: prompt_tasks.

if own_prompt_task(args.id) then forget_prompt_task(args.id) end
return verdict('done')
