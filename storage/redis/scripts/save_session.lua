#!lua flags=allow-oom
-- Uses: sessions.
-- ARGV[3] is the session's state. With a secret, the session is new.

local id = args.claim.id

local function tenant_of(session) return redis.call('HGET', key('session', session), 'tenant') or '' end

-- Tenants take turns: one's second session in the line goes before any waiting session that is another's third.
local function place_in_line()
  local line, tenant = redis.call('ZRANGE', key('session_line'), 0, -1, 'WITHSCORES'), tenant_of(id)
  local counts, passed = {[tenant] = 0}, nil
  for i = 1, #line, 2 do
    local owner = tenant_of(line[i])
    counts[owner] = (counts[owner] or 0) + 1
    if owner == tenant then
      passed = nil
    elseif not passed and line[i + 1] ~= '0' and counts[owner] > counts[tenant] + 1 then
      passed = i
    end
  end
  if not passed then return math.max(now, (line[#line] or 0) + 1) end
  local score = tonumber(line[passed + 1])
  return (math.max(tonumber(line[passed - 1] or 0), score - 1000) + score) / 2
end

if args.secret and redis.call('EXISTS', key('session', id)) == 0 then
  redis.call('HSET', key('session', id), 'version', RECORD_VERSION, 'owner', args.claim.owner, 'secret', args.secret,
             'tenant', args.tenant)
end
if not owns_session() then return verdict('stale') end

if ARGV[3] ~= '' then redis.call('HSET', key('session', id), 'state', ARGV[3]) end
redis.call('ZADD', key('sessions'), now + args.hold_ms, id)
if args.demand == 'none' then
  redis.call('ZREM', key('session_line'), id)
elseif args.demand == 'busy' then
  redis.call('ZADD', key('session_line'), 0, id)
elseif not redis.call('ZSCORE', key('session_line'), id) then
  redis.call('ZADD', key('session_line'), place_in_line(), id)
end
return verdict('done')
