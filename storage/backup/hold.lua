#!lua flags=allow-oom
-- ARGV is 'take', 'renew' or 'release', the holder, and for how many milliseconds. Returns 1 if it was done.

local hold, action, holder = KEYS[1] .. 'backup', ARGV[1], ARGV[2]

if action == 'take' then return redis.call('SET', hold, holder, 'NX', 'PX', ARGV[3]) and 1 or 0 end
if redis.call('GET', hold) ~= holder then return 0 end
if action == 'renew' then return redis.call('PEXPIRE', hold, ARGV[3]) end
redis.call('UNLINK', hold, KEYS[1] .. 'backup_noting', KEYS[1] .. 'backup_changes')
return 1
