-- Store.fetch. KEYS: the items. ARGV: how many milliseconds each must last from now.
local keep_for, items = tonumber(ARGV[1]), {}

for index, key in ipairs(KEYS) do
  items[index] = redis.call('GET', key) or ''
  if items[index] ~= '' and redis.call('PTTL', key) < keep_for then redis.call('PEXPIRE', key, keep_for) end
end
return items
