-- The calendar, which Redis's Lua lacks.

-- This UTC month's `name`, such as '2027-01', today's `day` in it, and when it `ends_at`.
local function this_month()
  local day_ms, floor = 24 * 3600 * 1000, math.floor
  -- Months and days count from March of the year 0, so that a leap day ends its year.
  local function first_day(month)
    local year = floor(month / 12)
    return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400) + floor((153 * (month % 12) + 2) / 5)
  end
  local epoch = 719468
  local today = epoch + floor(now / day_ms)
  local month = floor(today / 30.436875) + 1
  while first_day(month) > today do month = month - 1 end
  return {name = string.format('%04d-%02d', floor((month + 2) / 12), (month + 2) % 12 + 1),
          day = today - first_day(month) + 1, ends_at = (first_day(month + 1) - epoch) * day_ms}
end
