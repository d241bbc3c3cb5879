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

local function main_of(session)
  local record = redis.call('GET', prefix .. 'family:' .. session)
  return record and cjson.decode(record)
end

local function set_main(session, main)
  redis.call('SET', prefix .. 'family:' .. session, cjson.encode(main), 'PX', ttl)
end

local function main_at(place, account, person, has_tools)
  local counts = {session = place.session, run = place.run}
  counts.session_tallies, counts.run_tallies = place.session_tallies or {}, place.run_tallies or {}
  return {place = counts, account = account, person = person, has_tools = has_tools}
end

local function take_counts(place)
  position.session_tallies, position.run_tallies = place.session_tallies, place.run_tallies
end

-- Returns a subagent's main agent, or records where a named main agent stands.
local function join_family()
  local family, is_new = query.family, position.session == query.fresh
  local here = main_at(position, '', family.person, family.has_tools)
  local main = not is_new and main_of(position.session)
  if not main and family.parent ~= '' then
    main = main_of(family.parent) or main_at({session = family.parent, run = position.run}, '', family.person, false)
    if main.person ~= '' and family.person ~= '' and main.person ~= family.person then main = nil end
  elseif is_new then
    for _, link in ipairs(family.tasks) do
      local fields = redis.call('HMGET', prefix .. 'link:' .. link, 'turn', 'ambiguous')
      if fields[1] then
        local turn = cjson.decode(fields[1])
        if fields[2] == '1' then return take_counts(turn.place) end
        main = main_of(turn.place.session) or main_at(turn.place, turn.account or '', '', false)
        break
      end
    end
  end

  if main and main.place.session ~= position.session then
    main = main_of(main.place.session) or main
    if query.named then set_main(main.place.session, main) end
  elseif family.is_inside then
    main = main or here
  else
    if query.named then set_main(position.session, main and main.has_tools and not here.has_tools and main or here) end
    return nil
  end
  set_main(position.session, main)
  take_counts(main.place)
  return main
end

local values, notes, followed, account, main = {}, {}, '', '', nil
if query then
  position, followed, account = follow()
  values, notes = fetch('values'), fetch('notes')
  main = join_family()
  if main then account = main.account == '' and main.place.session or main.account end
end
local charged = main and main.place or position

local exceeded = ''
if charge then
  local levels = {'session', 'run'}
  for _, level in ipairs(levels) do
    local tallies, limit = position[level .. '_tallies'], charge['per_' .. level]
    local count = redis.call('HGET', prefix .. level .. ':' .. charged[level], charge.name)
    tallies[charge.name] = tonumber(count) or tallies[charge.name] or 0
    if exceeded == '' and limit ~= cjson.null and tallies[charge.name] + charge.amount > limit then
      exceeded = level
    end
  end
  for _, level in ipairs(levels) do
    local tallies, key = position[level .. '_tallies'], prefix .. level .. ':' .. charged[level]
    if exceeded == '' then
      tallies[charge.name] = math.max(0, tallies[charge.name] + charge.amount)
    end
    redis.call('HSET', key, charge.name, tallies[charge.name])
    redis.call('PEXPIRE', key, ttl)
  end
end

return {cjson.encode(position), exceeded, followed, account, values, notes, main and {charged.session, charged.run} or {}}
