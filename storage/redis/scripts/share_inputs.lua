#!lua flags=allow-oom
-- Uses: kept.
-- Lists inputs before they are written. Once their request is `over`, those that nothing holds may go at once.

for _, object in ipairs(args.objects) do
  if redis.call('HEXISTS', key('shared'), object) == 0 then doom(object, args.over and now or now + DAY_MS) end
end
return verdict('done')
