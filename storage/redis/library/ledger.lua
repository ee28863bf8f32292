-- Uses: budget, months.
-- What each tenant has used, in whole numbers. It is written with the change that it counts, and nothing that happens
-- to a job later touches it. storage/jobs/usage.cpp reads it.
--
-- Amounts are a list: milliseconds of GPUs, videos completed, videos failed, and milliseconds of video. A tenant's month
-- has a row for each day, API key and profile, with the amounts of `all` its jobs, and of those that had each metadata
-- name. Each name has such rows for its values too. Names and values get numbers as they first come. Once there are
-- too many, further ones share the number 0 for the rest of the month, so that a row with a number is never partial.

local function enter_usage(job, metadata, amounts)
  local MOST_NAMES, MOST_VALUES = 32, 10000
  local VALUES_MS = 110 * WEEK_MS -- Their month and the 24 after it.
  local month = this_month()

  local function months_key(kind, ...) return key(kind, month.name, job.tenant, ...) end

  local function read_row(hash, field) return cjson.decode(read_field(hash, field) or '{}') end

  local function plus_amounts(sums)
    for i, amount in ipairs(amounts) do sums[i] = (sums[i] or 0) + amount end
    return sums
  end

  local function number_in(hash, text, most)
    local number = tonumber(read_field(hash, text)) or redis.call('HLEN', hash) + 1
    if number > most then return 0 end
    redis.call('HSETNX', hash, text, number)
    return number
  end

  local function enter_value(name, value)
    local values, rows = months_key('usage_values', name), months_key('usage_by_value', name)
    local is_first = redis.call('EXISTS', values) == 0
    local field = cjson.encode({month.day, job.key or '', job.profile, number_in(values, value, MOST_VALUES)})
    redis.call('HSET', rows, field, cjson.encode(plus_amounts(read_row(rows, field))))
    for _, hash in ipairs(is_first and {values, rows} or {}) do redis.call('PEXPIRE', hash, VALUES_MS) end
    spend_commands(4)
  end

  local field = cjson.encode({month.day, job.key or '', job.profile})
  local row, parts = read_row(months_key('usage'), field), {all = true}
  if not row.all then
    redis.call('SADD', key('usage_tenants', month.name), job.tenant)
    redis.call('SET', key('usage_since'), now, 'NX')
  end
  for text, value in pairs(metadata) do
    if value ~= '' then
      local name = number_in(months_key('usage_names'), text, MOST_NAMES)
      if name > 0 then enter_value(name, value) end
      parts[tostring(name)] = true
    end
  end
  for part in pairs(parts) do row[part] = plus_amounts(row[part] or {}) end
  redis.call('HSET', months_key('usage'), field, cjson.encode(row))
end
