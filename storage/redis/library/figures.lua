-- Figures, for /metrics and the console's charts. Like hints, they never stop a script.

local BUCKET_SECONDS = {0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 14400}
local TREND_WIDTHS, TREND_LENGTH = {10000, 60000, 900000}, 120

local function tally(name, label, amount) redis.pcall('HINCRBYFLOAT', key('tally', name), label, amount or 1) end

-- Each observation is in one bucket alone. The reader adds them up.
local function observe(name, label, seconds)
  local bucket = 1
  while BUCKET_SECONDS[bucket] and seconds > BUCKET_SECONDS[bucket] do bucket = bucket + 1 end
  tally(name, label .. ' ' .. (BUCKET_SECONDS[bucket] or '+Inf'))
  tally(name, label .. ' sum', seconds)
end

local function trend(name, seconds)
  for _, width in ipairs(TREND_WIDTHS) do
    local period = key('trend', width, math.floor(now / width))
    if seconds then redis.pcall('HINCRBYFLOAT', period, name .. '_seconds', seconds) end
    if redis.pcall('HINCRBY', period, name, 1) == 1 then redis.pcall('PEXPIRE', period, width * (TREND_LENGTH + 1)) end
  end
end

local function seconds_since(instant) return math.max(0, now - instant) / 1000 end
