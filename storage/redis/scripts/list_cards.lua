#!lua flags=no-writes
-- Uses: jobs.
-- The request and the time of each of the first few `ids`, or null for a job that is gone.

local function card_json(id)
  local job = load_job(id)
  if not job then return 'null' end
  if not job.place then
    return string.format('{"status":{"created_at":%d},"request":', job.created_at) .. read_field(key('job', id), 'request') .. '}'
  end
  spend(job.opened_bytes / 8) -- That bounds what its caller must hold, however well a prompt compresses.
  return pack_mark(job.pack) .. '{"status":{' .. line_mark('status') .. '},"request":' .. line_mark('request') .. '}'
end

local cards = {}
while #cards < #args.ids and has_budget() do cards[#cards + 1] = card_json(args.ids[#cards + 1]) end
return json_list(cards)
