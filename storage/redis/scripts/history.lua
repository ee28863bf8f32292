#!lua flags=no-writes
-- Some of a job's events, from the `first` on. One that waits out an outage may have any number.

local events = redis.call('LRANGE', key('history', args.job), args.first, args.first + args.count - 1)
return '[' .. table.concat(events, ',') .. ']'
