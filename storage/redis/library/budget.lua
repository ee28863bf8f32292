-- Redis serves nobody else while a script runs, and a script's time goes with the bytes that pass through Lua. So one
-- that goes through records stops once it has spent its budget, and says where the next call goes on. It always does
-- one record, whose size the API bounds.

local BUDGET_BYTES = 64 * 1024
local COMMAND_BYTES = 150 -- A command takes about as long as so many bytes.

local spent = 0

local function spend(bytes) spent = spent + bytes end

local function spend_commands(count) spend(count * COMMAND_BYTES) end

-- A script that no request can cause may take several `budgets`, to save round trips.
local function has_budget(budgets) return spent < (budgets or 1) * BUDGET_BYTES end

local function read_field(hash, field)
  local text = redis.call('HGET', hash, field)
  spend(COMMAND_BYTES + (text and #text or 0))
  return text
end

-- Some of an index of ids, which rise with time.
local function ids_after(index, after, ascending, count)
  if ascending then return redis.call('ZRANGEBYLEX', index, after and '(' .. after or '-', '+', 'LIMIT', 0, count) end
  return redis.call('ZREVRANGEBYLEX', index, after and '(' .. after or '+', '-', 'LIMIT', 0, count)
end

local function json_list(texts) return '[' .. table.concat(texts, ',') .. ']' end
