-- Store.enter. ARGV: the keys' prefix, the TTL in milliseconds, and the step as JSON.
-- Keys are derived here, from what the links say; the prefix's hash tag keeps them all in KEYS[1]'s slot.
local prefix, ttl, step = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local place, search, charge = step.place, step.search, step.charge

-- Changes nothing. A full Redis refuses only a script's first write, and would let PEXPIRE and all after it pass.
redis.call('SET', KEYS[1], '', 'XX')

local function follow()
  local first, chosen
  for _, clue in ipairs(search.clues) do
    local key = prefix .. 'link:' .. clue[1]
    local fields = redis.call('HMGET', key, 'turn', 'ambiguous', 'unspent')
    if fields[1] then
      local link = {turn = cjson.decode(fields[1]), ambiguous = fields[2] == '1', sure = clue[2]}
      first = first or link
      if tonumber(fields[3]) > 0 then
        chosen = chosen or link
        redis.call('HINCRBY', key, 'unspent', -1)
      end
    end
  end
  if not first then return place, '' end

  local turn, latest = first.turn, (chosen or first).turn
  local ambiguous, found = first.ambiguous or latest.owner ~= turn.owner, latest.place
  if search.named then
    found.session = place.session
    if ambiguous then found.run = search.fresh end
  elseif ambiguous or not first.sure then
    found.session, found.run = search.fresh, search.fresh
  elseif search.continuation ~= '' then
    local claim = prefix .. 'next:' .. turn.id
    redis.call('SET', claim, search.continuation, 'NX', 'PX', ttl)
    if redis.call('GET', claim) ~= search.continuation then
      local fork = turn.id .. search.continuation
      redis.call('COPY', prefix .. 'notes:' .. found.session, prefix .. 'notes:' .. fork)
      found.session, found.run = fork, fork
    end
  end
  if not search.continues_run then
    found.run, found.run_tallies, found.memo = search.fresh, {}, ''
  end
  return found, turn.id
end

local function fetch(kind)
  local key = prefix .. kind .. ':' .. place.session
  return redis.call('PEXPIRE', key, ttl) == 1 and redis.call('HGETALL', key) or {}
end

local values, notes, followed = {}, {}, ''
if search then
  place, followed = follow()
  values, notes = fetch('values'), fetch('notes')
end

local exceeded = ''
if charge then
  local levels = {'session', 'run'}
  for _, level in ipairs(levels) do
    local tallies, limit = place[level .. '_tallies'], charge['per_' .. level]
    local count = redis.call('HGET', prefix .. level .. ':' .. place[level], charge.name)
    tallies[charge.name] = tonumber(count) or tallies[charge.name] or 0
    if exceeded == '' and limit ~= cjson.null and tallies[charge.name] + charge.amount > limit then
      exceeded = level
    end
  end
  for _, level in ipairs(levels) do
    local tallies, key = place[level .. '_tallies'], prefix .. level .. ':' .. place[level]
    if exceeded == '' then
      tallies[charge.name] = math.max(0, tallies[charge.name] + charge.amount)
    end
    redis.call('HSET', key, charge.name, tallies[charge.name])
    redis.call('PEXPIRE', key, ttl)
  end
end

return {cjson.encode(place), exceeded, followed, values, notes}
