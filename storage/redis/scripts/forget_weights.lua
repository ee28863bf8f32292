#!lua flags=allow-oom

redis.call('DEL', key('weights'))
return verdict('done')
