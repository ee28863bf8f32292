#!lua flags=allow-oom
-- Uses: jobs, previews.
-- Counts as a read: it only asks for previews.
-- How some jobs stand, for those who wait for them. A request never changes, so it is not sent again.

local news = {}
for index, followed in ipairs(args.jobs) do
  local job = peek_job(followed.id)
  if job and is_known(job) then
    confirm_end(followed.id)
    if followed.watch then ask_for_previews(job) end
    news[index] = '{"status":' .. status_json(followed.id) .. ',"arrival_position":' .. arrival_position(followed.id) .. '}'
  else
    if not job then require_confirmed() end
    news[index] = job and '{}' or '{"deleted":true}'
  end
end
return json_list(news)
