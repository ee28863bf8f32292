#!lua flags=no-writes

return '[' .. table.concat(redis.call('LRANGE', key('history', args.job), 0, -1), ',') .. ']'
