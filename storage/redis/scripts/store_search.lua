#!lua flags=allow-oom
-- The key after which the janitors' search of the object store goes on.

if args.after then redis.call('SET', key('store_search'), args.after) end
return cjson.encode({after = redis.call('GET', key('store_search')) or ''})
