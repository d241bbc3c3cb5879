-- Store.leave. KEYS: the session's values, then the links.
-- ARGV: the TTL in milliseconds, the most values to keep, the turn as JSON, then fields and their values.
local ttl, most, turn = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local owner = cjson.decode(turn).owner

for index = 2, #KEYS do
  local old = redis.call('GET', KEYS[index])
  local ambiguous = old and (string.sub(old, 1, 1) == '1' or cjson.decode(string.sub(old, 2)).owner ~= owner)
  redis.call('SET', KEYS[index], (ambiguous and '1' or '0') .. turn, 'PX', ttl)
end

local room = most - redis.call('HLEN', KEYS[1])
for index = 4, math.min(#ARGV, 3 + 2 * room), 2 do
  redis.call('HSET', KEYS[1], ARGV[index], ARGV[index + 1])
end
redis.call('PEXPIRE', KEYS[1], ttl)
