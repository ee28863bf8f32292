#!lua flags=no-writes

local from = args.before and '(' .. args.before or '+inf'
return '[' .. table.concat(redis.call('ZREVRANGEBYSCORE', key('trail'), from, '-inf', 'LIMIT', 0, args.limit), ',') .. ']'
