#!lua flags=no-writes
-- Uses: jobs.

local id = redis.call('SRANDMEMBER', key('video', args.tenant, args.sha256))
return id and load_job(id) and with_job('done', id) or verdict('missing')
