#!lua flags=no-writes

local periods, last = {}, math.floor(now / args.width_ms)
for number = last - args.count + 1, last do
  local period, fields = {at = number * args.width_ms}, redis.call('HGETALL', key('trend', args.width_ms, number))
  for i = 1, #fields, 2 do period[fields[i]] = tonumber(fields[i + 1]) end
  periods[#periods + 1] = period
end
return cjson.encode(periods)
