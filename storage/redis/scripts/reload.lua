#!lua flags=allow-oom
-- Uses: groups.
-- Needs no replica: the scheduler would propose it again.
-- Tells a group that has no job to load another profile. It learns of this when it reports.

if deposed() then return verdict('deposed') end
local reload = args.reload
local group = load_group(reload.group)
if not group then return verdict('stale') end

if group.ordered == reload.to then return verdict('done') end
if group.lease or (group.ordered or group.report.profile) ~= reload.from or not offers(group, reload.to) then
  return verdict('stale')
end

group.ordered = reload.to
save_group(group)
hint_group(reload.group, 'group')
return verdict('done')
