-- Store.swap. KEYS: the hash. ARGV: the TTL in milliseconds, the most fields, the field, its old and new value.
local key, ttl, most, field, old, new = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], ARGV[4], ARGV[5]

if (redis.call('HGET', key, field) or '') ~= old then return 0 end
if new == '' then
  redis.call('HDEL', key, field)
  return 1
end
if old == '' and redis.call('HLEN', key) >= most then return 0 end
redis.call('HSET', key, field, new)
if redis.call('PTTL', key) < ttl then redis.call('PEXPIRE', key, ttl) end
return 1
