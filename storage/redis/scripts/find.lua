#!lua flags=no-writes
-- Uses: jobs.

if own_job() then return with_job('done', args.job) end
require_confirmed() -- A primary that has been replaced lacks the latest jobs.
local tenant = redis.call('GET', key('expired', args.job))
return verdict(tenant and tenant == (args.tenant or tenant) and 'expired' or 'missing')
