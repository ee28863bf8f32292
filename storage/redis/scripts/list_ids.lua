#!lua flags=no-writes
-- The ids of a tenant's jobs that come `after` one, and no further than `as_far_as`. Ids rise with time, so a page can start
-- after a job that has since been deleted.

local index = key('tenant', args.tenant)
local command, first, last = 'ZREVRANGEBYLEX', '+', '-'
if args.ascending then command, first, last = 'ZRANGEBYLEX', '-', '+' end
local ids = redis.call(command, index, args.after and '(' .. args.after or first,
                       args.as_far_as and '[' .. args.as_far_as or last, 'LIMIT', 0, args.count)

-- Whether list_candidates.lua would have less to read.
local has_shortcut = args.status ~= nil and args.status ~= 'completed'
    and redis.call('ZCARD', index) > redis.call('ZCARD', key(args.status == 'failed' and 'ended' or 'live'))

return cjson.encode({ids = ids, has_shortcut = has_shortcut})
