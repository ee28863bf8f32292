#!lua flags=no-writes
-- The entries of a tenant's prompt tasks, the newest first, as far back as an id.

return cjson.encode({entries = redis.call('ZREVRANGEBYLEX', key('prompt_tasks', args.tenant), '+', '[' .. args.as_far_as)})
