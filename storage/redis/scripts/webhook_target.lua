#!lua flags=no-writes

return redis.call('HGET', key('job', args.job), 'webhook') or 'null'
