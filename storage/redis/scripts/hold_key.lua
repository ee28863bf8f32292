#!lua flags=allow-oom
-- Needs no replica: a hold that is lost costs a second call to the language model, and no second job.
-- Keeps other requests with an idempotency key waiting while one has its prompt enhanced. With 0 ms it lets go.

local name = key('enhancing', args.idempotency_key)
local holder = redis.call('GET', name)
if holder and holder ~= args.holder then return verdict('stale') end
if args.ms == 0 then
  redis.call('DEL', name)
else
  redis.call('SET', name, args.holder, 'PX', args.ms)
end
return verdict('done')
