-- Goes before every script, after base. While a backup copies the records, this notes what each write touches, so that
-- the backup can copy it again. storage/backup/snapshot.lua is the other half.

if redis.call('EXISTS', key('backup_noting')) == 1 then
  -- A set of changes lasts longer than the order to note them, so it cannot lapse unnoticed.
  local CHANGES_MS = 120000
  -- Where a command's members are, counted back from its last argument: the first of them, and the step.
  local MEMBERS = {HSET = {1, 2}, HSETNX = {1, 2}, HINCRBY = {1, 2}, HINCRBYFLOAT = {1, 2}, HDEL = {0, 1},
                   SADD = {0, 1}, SREM = {0, 1}, ZADD = {0, 2}, ZINCRBY = {0, 2}, ZREM = {0, 1}}
  -- After any other write the whole key is copied again, so a large key must not get these often.
  local OTHER_WRITES = [[ APPEND COPY DECR DECRBY DEL EXPIRE GETDEL GETEX GETSET INCR INCRBY INCRBYFLOAT LMOVE LPOP LPUSH
    LREM LSET LTRIM MSET PERSIST PEXPIRE PEXPIREAT RENAME RPOP RPUSH SET SETBIT SETRANGE SMOVE SPOP UNLINK ZPOPMAX ZPOPMIN
    ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE ]]

  local plain = redis

  local function note(...)
    plain.call('SADD', key('backup_changes'), cmsgpack.pack(...))
    plain.call('PEXPIRE', key('backup_changes'), CHANGES_MS, 'NX')
  end

  local function note_write(command, ...)
    local words, members = {...}, MEMBERS[command]
    if members then
      for i = #words - members[1], 2, -members[2] do note(words[1], words[i]) end
    elseif OTHER_WRITES:find(' ' .. command .. '%s') then
      for _, word in ipairs(words) do
        if type(word) == 'string' and word:sub(1, #KEYS[1]) == KEYS[1] then note(word) end
      end
      -- If the two counts part, the backup knows of a writer that notes nothing.
      if command == 'INCR' and words[1] == key('changes') then plain.call('INCR', key('backup_noting')) end
    end
  end

  local function noting(call)
    return function(...)
      note_write(...)
      return call(...)
    end
  end

  redis = setmetatable({call = noting(plain.call), pcall = noting(plain.pcall)}, {__index = plain})
end
