#!lua flags=no-writes
-- Uses: gpu_use.
-- For figures.lua: the next of the jobs that are on GPUs, and where to go on from if there may be more.

local PAGE = 200

local uses, after = {}, nil
local page = redis.call('ZRANGEBYSCORE', key('running'), '(' .. args.after, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
for i = 1, #page, 2 do
  uses[#uses + 1] = gpu_use(page[i])
  if i == 2 * PAGE - 1 or not has_budget() then
    after = page[i + 1]
    break
  end
end
return cjson.encode({uses = uses, after = after})
