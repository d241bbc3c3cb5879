-- Store.save_session. KEYS: the session's values, its notes, then the links.
-- ARGV: the TTL in milliseconds, the most values to keep, the turn as JSON, the number of notes, then the
-- notes and the values, each as a field and its content.
local ttl, most, turn, last_note = ARGV[1], tonumber(ARGV[2]), ARGV[3], 4 + 2 * ARGV[4]
local owner = cjson.decode(turn).owner

for index = 3, #KEYS do
  local key = KEYS[index]
  local old = redis.call('HGET', key, 'turn')
  if old and cjson.decode(old).owner ~= owner then
    redis.call('HSET', key, 'ambiguous', 1)
  end
  redis.call('HSET', key, 'turn', turn)
  redis.call('HINCRBY', key, 'unspent', 1)
  redis.call('PEXPIRE', key, ttl)
end

for index = 5, last_note, 2 do
  if ARGV[index + 1] == '' then
    redis.call('HDEL', KEYS[2], ARGV[index])
  else
    redis.call('HSET', KEYS[2], ARGV[index], ARGV[index + 1])
  end
end
redis.call('PEXPIRE', KEYS[2], ttl)

local room = most - redis.call('HLEN', KEYS[1])
for index = last_note + 1, #ARGV, 2 do
  if room > 0 or redis.call('HEXISTS', KEYS[1], ARGV[index]) == 1 then
    room = room - redis.call('HSET', KEYS[1], ARGV[index], ARGV[index + 1])
  end
end
redis.call('PEXPIRE', KEYS[1], ttl)
