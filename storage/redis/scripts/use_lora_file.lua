#!lua
-- Uses: kept.
-- Names the object that holds a LoRA's file, and notes that it is in use. If there is none yet, `object` becomes it:
-- it is expected first, and taken once it is `written`.

local kept = redis.call('HGET', key('lora_files'), args.sha256)
if kept and kept == args.lost then kept = nil end
if kept and args.written and kept ~= args.object then doom(args.object, now) end
if not kept and args.object and not args.written then doom(args.object, now + DAY_MS) end
if not kept and args.written and rescue(args.object) then
  kept = args.object
  redis.call('HSET', key('lora_files'), args.sha256, kept)
end
if kept then redis.call('ZADD', key('lora_use'), now, args.sha256) end
return cjson.encode({object = kept or nil})
