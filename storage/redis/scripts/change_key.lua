#!lua flags=allow-oom
-- Creates a key, revokes it, or gives it a new webhook secret beside the old.

local text = redis.call('HGET', key('keys'), args.id)
local record = text and cjson.decode(text) or args.create
if not record then return '{}' end
if not text then record.version, record.created_at = RECORD_VERSION, now end
if record.version ~= RECORD_VERSION then error({err = 'NEWER key ' .. args.id}) end

if args.revoke and record.revoked_at == 0 then record.revoked_at = now end
if args.secret and args.secret ~= record.webhook_secret then
  record.old_webhook_secret, record.old_secret_until = record.webhook_secret, now + args.overlap_ms
  record.webhook_secret = args.secret
end

redis.call('HSET', key('keys'), args.id, cjson.encode(record))
redis.call('SET', key('keys_revision'), args.nonce)
hint('keys', args.id)
return cjson.encode({keys = {record}})
