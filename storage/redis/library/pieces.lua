-- JSON that holds stored records as they are. Lua copies and hashes every string that it makes, so a long reply is
-- kept as nested lists of pieces, and joined once.

local function array_of(texts)
  local pieces = {}
  for i, text in ipairs(texts) do pieces[2 * i - 1], pieces[2 * i] = i > 1 and ',' or '', text end
  return {'[', pieces, ']'}
end

-- A table that is not empty, with more fields whose values are pieces.
local function object_with(object, fields)
  local pieces = {}
  for name, value in pairs(fields) do pieces[#pieces + 1] = {',"' .. name .. '":', value} end
  return {cjson.encode(object):sub(1, -2), pieces, '}'}
end

local function joined_text(pieces)
  local texts = {}
  local function add(piece)
    if type(piece) == 'string' then
      texts[#texts + 1] = piece
    else
      for _, inner in ipairs(piece) do add(inner) end
    end
  end
  add(pieces)
  return table.concat(texts)
end
