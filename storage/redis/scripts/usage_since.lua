#!lua flags=no-writes
-- When the ledger got its first entry, if it has one.

return redis.call('GET', key('usage_since')) or 'null'
