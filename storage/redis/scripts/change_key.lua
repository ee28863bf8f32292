#!lua flags=allow-oom
-- Uses: spending.
-- Creates a key, edits it, revokes it, or gives it a new secret or webhook secret beside the old.

local LOG_LENGTH = 256
local IN_ALLOWANCE = {weight = true, max_queued = true, max_running = true}

local text = redis.call('HGET', key('keys'), args.id)
local record = text and cjson.decode(text) or args.create
if not record then return '{}' end
if not text then record.version, record.created_at, record.server_signs_until = RECORD_VERSION, now, 0 end
if record.version ~= RECORD_VERSION then error({err = 'NEWER key ' .. args.id}) end
if record.revoked_at ~= 0 and (args.settings or args.hash) then return cjson.encode({keys = {record}}) end

local hash, read_only = record.read_only_hash or record.hash, record.read_only_hash ~= nil
for name, value in pairs(args.settings or {}) do
  if name == 'role' then
    record.admin, read_only = value == 'admin', value == 'read-only'
  elseif IN_ALLOWANCE[name] then
    record.allowance[name] = value
  else
    record[name] = value
  end
end
if args.hash and args.hash ~= hash then
  record.old_hash, record.old_hash_until = hash, args.overlap_ms > 0 and now + args.overlap_ms or 0
  hash = args.hash
end
-- The first release knows no roles, and would take a read-only key for a client's. It finds no hash for this one.
record.hash, record.read_only_hash = read_only and '' or hash, read_only and hash or nil

if args.revoke and record.revoked_at == 0 then record.revoked_at = now end
if args.secret and args.secret ~= record.webhook_secret then
  record.old_webhook_secret, record.old_secret_until = record.webhook_secret, now + args.overlap_ms
  record.webhook_secret = args.secret
  record.server_signs_until = record.server_signs_until or record.old_secret_until
end

redis.call('HSET', key('keys'), args.id, cjson.encode(record))
if text and (args.settings or {}).monthly_gpu_seconds then review_budget_now(args.id) end
local before = redis.call('GETSET', key('keys_revision'), args.nonce) or ''
if before ~= args.nonce then
  redis.call('LPUSH', key('key_changes'), cjson.encode({id = args.id, before = before, after = args.nonce}))
  redis.call('LTRIM', key('key_changes'), 0, LOG_LENGTH - 1)
end
hint('keys', args.id)
return cjson.encode({keys = {record}})
