#!lua flags=allow-oom
-- Where the janitors' search of the object store goes on.

if args.next then redis.call('SET', key('store_search'), args.next) end
return cjson.encode({place = redis.call('GET', key('store_search')) or ''})
