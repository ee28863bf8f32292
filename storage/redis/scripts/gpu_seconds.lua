#!lua flags=no-writes
-- Some users' GPU-seconds, from the `cursor` on. There is one for each key that ever had a job.

local SLICE = 1000

local cursor, fields = unpack(redis.call('HSCAN', key('tally', 'gpu_seconds'), args.cursor, 'COUNT', SLICE))
local users = {}
for i = 1, #fields, 2 do users[fields[i]] = tonumber(fields[i + 1]) end
return cjson.encode({cursor = cursor, users = users})
