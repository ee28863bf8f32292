#!lua flags=allow-oom
-- A value that the whole deployment shares. The first to be offered stays.

redis.call('HSETNX', key('settled'), args.name, args.offer)
return cjson.encode({value = redis.call('HGET', key('settled'), args.name)})
