#!lua flags=allow-oom
-- Copies some records, as the commands that would write them. It treats every value as bytes.
--
-- ARGV is the stage ('first', 'more', or 'last' once every key has been offered), the cursor within the first key, and
-- keys. When those are done, it goes on with what storage/redis/library/noting.lua has noted since the first call.
-- Whatever it copies is as it is now. So if it runs out of changes in the last stage, all the commands together give the
-- records as they are at this instant.
--
-- Returns that instant or 0, the cursor, the keys that are left, and the commands.

local NOTING_MS, CHANGES_MS = 60000, 120000
local noting, changes = KEYS[1] .. 'backup_noting', KEYS[1] .. 'backup_changes'
local stage, cursor = ARGV[1], ARGV[2]

local count = redis.call('GET', KEYS[1] .. 'changes') or '0'
if stage == 'first' then
  redis.call('UNLINK', changes)
  redis.call('SET', noting, count)
end
local noted = redis.call('GET', noting)
if not noted then return redis.error_reply('ERR this backup was held up for over a minute; run it again') end
if noted ~= count then
  return redis.error_reply('ERR an earlier release of backlot is changing jobs; stop it, or let its queue empty')
end
redis.call('PEXPIRE', noting, NOTING_MS)
redis.call('PEXPIRE', changes, CHANGES_MS)

-- In units of about a microsecond of Redis's time.
local budget = 4000
local commands = {}

local function call(...)
  budget = budget - 3
  return redis.call(...)
end

local function emit(command)
  for _, word in ipairs(command) do budget = budget - 1 - (type(word) == 'string' and #word / 256 or 0) end
  table.insert(commands, command)
end

local function emit_all(verb, name, words)
  if #words == 0 then return end
  table.insert(words, 1, name)
  table.insert(words, 1, verb)
  emit(words)
end

local function emit_expiry(name)
  local time = call('PEXPIRETIME', name)
  if time > 0 then emit({'PEXPIREAT', name, time}) end
end

-- Each copies a page and returns the next cursor. Only hashes and lists have large values.
local pages = {}

function pages.none() return '0' end

function pages.string(name)
  emit({'SET', name, call('GET', name)})
  return '0'
end

function pages.hash(name, from)
  local page = call('HSCAN', name, from, 'COUNT', 10)
  emit_all('HSET', name, page[2])
  return page[1]
end

function pages.set(name, from)
  local page = call('SSCAN', name, from, 'COUNT', 100)
  emit_all('SADD', name, page[2])
  return page[1]
end

function pages.zset(name, from)
  local page = call('ZSCAN', name, from, 'COUNT', 100)
  local words = page[2]
  for i = 1, #words, 2 do words[i], words[i + 1] = words[i + 1], words[i] end
  emit_all('ZADD', name, words)
  return page[1]
end

function pages.list(name, from)
  local items = call('LRANGE', name, from, from + 19)
  local after = #items == 20 and tostring(from + 20) or '0'
  emit_all('RPUSH', name, items)
  return after
end

-- True if that was all of it.
local function copy_key(name)
  local kind = call('TYPE', name).ok
  local page = pages[kind] or error(name .. ' is a ' .. kind .. ', which backlot does not write')
  if cursor == '0' then emit({'UNLINK', name}) end
  repeat cursor = page(name, cursor) until cursor == '0' or budget <= 0
  emit_expiry(name)
  return cursor == '0'
end

local function copy_member(name, member)
  local kind = call('TYPE', name).ok
  if kind == 'hash' then
    local value = call('HGET', name, member)
    emit(value and {'HSET', name, member, value} or {'HDEL', name, member})
  elseif kind == 'zset' then
    local score = call('ZSCORE', name, member)
    emit(score and {'ZADD', name, score, member} or {'ZREM', name, member})
  elseif kind == 'set' then
    emit({call('SISMEMBER', name, member) == 1 and 'SADD' or 'SREM', name, member})
  elseif kind == 'none' then
    emit({'UNLINK', name})
  end
  emit_expiry(name)
end

for i = 3, #ARGV do
  if budget <= 0 or not copy_key(ARGV[i]) then return {0, cursor, {unpack(ARGV, i)}, commands} end
end

-- With a budget of their own, or a long run of keys would let them pile up.
budget = 6000
while budget > 0 do
  local change = call('SPOP', changes)
  if not change then break end
  local name, member = cmsgpack.unpack(change)
  if member then
    copy_member(name, member)
  elseif not copy_key(name) then
    return {0, cursor, {name}, commands}
  end
end
if stage ~= 'last' or redis.call('EXISTS', changes) == 1 then return {0, '0', {}, commands} end
redis.call('DEL', noting)
local clock = redis.call('TIME')
return {clock[1] * 1000 + math.floor(clock[2] / 1000), '0', {}, commands}
