#!lua flags=no-writes
-- Uses: jobs.

if own_job() then return with_job('done', args.job) end
local tenant = redis.call('GET', key('expired', args.job))
return verdict(tenant and tenant == (args.tenant or tenant) and 'expired' or 'missing')
