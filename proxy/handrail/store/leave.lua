-- Store.leave. KEYS: the session's values, then the links.
-- ARGV: the TTL in milliseconds, the most values to keep, the turn as JSON, then fields and their values.
local ttl, most, turn = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local owner = cjson.decode(turn).owner

for index = 2, #KEYS do
  local key = KEYS[index]
  local old = redis.call('HGET', key, 'turn')
  if old and cjson.decode(old).owner ~= owner then
    redis.call('HSET', key, 'ambiguous', 1)
  end
  redis.call('HSET', key, 'turn', turn)
  redis.call('HINCRBY', key, 'unspent', 1)
  redis.call('PEXPIRE', key, ttl)
end

local room = most - redis.call('HLEN', KEYS[1])
for index = 4, math.min(#ARGV, 3 + 2 * room), 2 do
  redis.call('HSET', KEYS[1], ARGV[index], ARGV[index + 1])
end
redis.call('PEXPIRE', KEYS[1], ttl)
