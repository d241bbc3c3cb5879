-- Store.load_session. ARGV: the keys' prefix, the TTL in milliseconds, and the step as JSON.
-- Keys are derived here, from what the links say; the prefix's hash tag keeps them all in KEYS[1]'s slot.
local prefix, ttl, step = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local position, query, charge = step.place, step.search, step.charge

-- Changes nothing. A full Redis refuses only a script's first write, and would let PEXPIRE and all after it pass.
redis.call('SET', KEYS[1], '', 'XX')

local function is_from(turn, sender)
  return (turn.sender or '') == '' or turn.sender:sub(1, #sender) == sender
end

local function follow()
  local first, chosen
  for _, lookup in ipairs(query.lookups) do
    local key = prefix .. 'link:' .. lookup[1]
    local fields = redis.call('HMGET', key, 'turn', 'ambiguous', 'unspent')
    if fields[1] then
      local link = {turn = cjson.decode(fields[1]), ambiguous = fields[2] == '1', sure = lookup[2]}
      link.is_own, link.same_person = is_from(link.turn, lookup[3]), is_from(link.turn, lookup[4])
      first = first or link
      if tonumber(fields[3]) > 0 and (link.is_own or not first.is_own) then
        chosen = chosen or link
        redis.call('HINCRBY', key, 'unspent', -1)
      end
    end
  end
  if not first then return position, '', '' end

  local turn, latest = first.turn, (chosen or first).turn
  local ambiguous, found, account = first.ambiguous or latest.owner ~= turn.owner, latest.place, turn.account or ''
  if query.named then
    found.session, account = position.session, ''
    if ambiguous then found.run = query.fresh end
  elseif ambiguous or not (first.sure and first.same_person) then
    found.session, found.run, account = query.fresh, query.fresh, ''
  elseif not first.is_own then
    found.session, found.run, account = query.fresh, query.fresh, account == '' and found.session or account
  elseif query.continuation ~= '' then
    local claim = prefix .. 'next:' .. turn.id
    redis.call('SET', claim, query.continuation, 'NX', 'PX', ttl)
    if redis.call('GET', claim) ~= query.continuation then
      local fork = turn.id .. query.continuation
      redis.call('COPY', prefix .. 'notes:' .. found.session, prefix .. 'notes:' .. fork)
      found.session, found.run, account = fork, fork, ''
    end
  end
  if not query.continues_run then
    found.run, found.run_tallies, found.memo = query.fresh, {}, ''
  end
  return found, turn.id, account
end

local function fetch(kind)
  local key = prefix .. kind .. ':' .. position.session
  return redis.call('PEXPIRE', key, ttl) == 1 and redis.call('HGETALL', key) or {}
end

local values, notes, followed, account = {}, {}, '', ''
if query then
  position, followed, account = follow()
  values, notes = fetch('values'), fetch('notes')
end

local exceeded = ''
if charge then
  local levels = {'session', 'run'}
  for _, level in ipairs(levels) do
    local tallies, limit = position[level .. '_tallies'], charge['per_' .. level]
    local count = redis.call('HGET', prefix .. level .. ':' .. position[level], charge.name)
    tallies[charge.name] = tonumber(count) or tallies[charge.name] or 0
    if exceeded == '' and limit ~= cjson.null and tallies[charge.name] + charge.amount > limit then
      exceeded = level
    end
  end
  for _, level in ipairs(levels) do
    local tallies, key = position[level .. '_tallies'], prefix .. level .. ':' .. position[level]
    if exceeded == '' then
      tallies[charge.name] = math.max(0, tallies[charge.name] + charge.amount)
    end
    redis.call('HSET', key, charge.name, tallies[charge.name])
    redis.call('PEXPIRE', key, ttl)
  end
end

return {cjson.encode(position), exceeded, followed, account, values, notes}
