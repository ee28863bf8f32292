#!lua flags=no-writes
-- Uses: spending.

local budget = budget_of(args.key)
if budget then budget.postponed = redis.call('ZCARD', key('postponed', args.key)) end
return cjson.encode({budget = budget})
