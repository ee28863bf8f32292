-- Goes before every script, and so does each other file here that the script names in a line "-- Uses: a, b."
-- KEYS[1] is the prefix of all keys, ARGV[1] the script's name (for MONITOR and SLOWLOG),
-- and ARGV[2] its arguments as JSON.
--
-- Redis does not undo a script that fails halfway, so every check comes before the first write. A reply may be lost,
-- so running a script twice must be harmless and give the same answer. docs/architecture.md lists the keys.
--
-- A script that writes waits for replicas, unless a line of its head says "Needs no replica" or "Counts as a read".

local RECORD_VERSION = 1
-- A job or a webhook has this version only if it uses what the first release would get wrong. 3 is packs.lua's.
local LATEST_VERSION = 2
local WEEK_MS = 7 * 24 * 3600 * 1000

local redis = redis -- For noting.lua to wrap.
local args = cjson.decode(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function key(...) return KEYS[1] .. table.concat({...}, ':') end

local function verdict(name) return cjson.encode({verdict = name}) end

-- Hints only hurry their readers, who also poll. One that fails must not stop the script halfway.
local function hint(topic, subject) redis.pcall('PUBLISH', args.channel, topic .. ' ' .. subject) end

local function hint_session(id, topic) redis.pcall('PUBLISH', args.channel .. ':' .. id, topic .. ' ') end

-- A group has a channel of its own, or each of a thousand workers would be sent every other's news.
local function hint_group(id, topic, subject)
  redis.pcall('PUBLISH', args.channel .. ':group:' .. id, topic .. ' ' .. (subject or id))
end

-- For a script that only reads: has it run again, and its answer held back until the replicas have what it saw. That is
-- spared if they are known to have the `change` with this number.
local function require_confirmed(change)
  if args.confirmed and (not change or change > args.confirmed) then error({err = 'UNCONFIRMED by replicas'}) end
end

local function leader()
  local text = redis.call('GET', key('leader'))
  return text and cjson.decode(text) or {term = 0, holder = '', deadline = 0}
end

local function deposed()
  local current = leader()
  return current.holder ~= args.term.holder or current.term ~= args.term.number
end

local function paused() return redis.call('EXISTS', key('paused')) == 1 end

-- No object may be removed meanwhile, since the records that were copied may name it.
local function backing_up() return redis.call('EXISTS', key('backup')) == 1 end
