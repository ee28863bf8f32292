#!lua flags=allow-oom
-- Uses: jobs.
-- Gives the named sequence, or a few that are due, with their shots. Each is due again soon in any case, so nothing
-- is lost with a caller that dies.

local MOST, RECHECK_MS = 4, 5000

local views = {}
for _, due in ipairs(args.job and {{id = args.job}} or due_in_turn('shooting', MOST)) do
  if not has_budget() then break end
  local id = due.id
  if not args.job then end_turn('shooting', due.tenant, id, now + RECHECK_MS) end
  local job = known_job(id)
  if job and job.own_shots then
    local shots, deleted = {}, {}
    for _, shot in ipairs(job.own_shots) do
      if redis.call('SISMEMBER', key('shot_of', shot), id) == 0 then
        deleted[#deleted + 1] = shot
      else
        shots[#shots + 1] = status_json(shot) or nil
      end
    end
    views[#views + 1] = '{"sequence":' .. job_json(id) .. ',"jobs":[' .. table.concat(shots, ',') .. '],"deleted":' ..
        cjson.encode(deleted) .. ',"number":' .. redis.call('GET', key('changes')) .. '}'
  end
end
return '[' .. table.concat(views, ',') .. ']'
