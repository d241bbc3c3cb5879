-- Store.spend, as quotas.py does it for the other stores. KEYS: the quota. ARGV: the window in milliseconds, the number
-- of slices in it, the slice to correct or -1, how long a reservation counts as one, then each meter's Draw.
local key, window, slices, corrected = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local meters, recently = (#ARGV - 4) / 5, now - tonumber(ARGV[4])

local function argument(meter, part) return tonumber(ARGV[5 * meter + part - 1]) end
local function whole(number) return string.format('%.0f', number) end

-- A slice is the time of its last charge, an amount for each meter, then how much of each amount is only reserved.
local live, by_id, flat = {}, {}, redis.call('HGETALL', key)
for index = 1, #flat, 2 do
  local slice = {}
  for number in string.gmatch(flat[index + 1], '%S+') do slice[#slice + 1] = tonumber(number) end
  if slice[1] + window > now then
    live[#live + 1], by_id[tonumber(flat[index])] = slice, slice
  else
    redis.call('HDEL', key, flat[index])
  end
end
table.sort(live, function(a, b) return a[1] < b[1] end)

local amounts, reserved, is_last, short, left, wait = {}, {}, {}, -1, 0, 0
for meter = 1, meters do
  local limit, least, most, ample = argument(meter, 1), argument(meter, 2), argument(meter, 3), argument(meter, 4)
  amounts[meter], reserved[meter], is_last[meter] = most, 0, 0
  if corrected < 0 and limit >= 0 and most > 0 then
    local room = limit
    for _, slice in ipairs(live) do
      room = room - (slice[meter + 1] or 0)
      if slice[1] > recently then reserved[meter] = reserved[meter] + (slice[meters + meter + 1] or 0) end
    end
    if room < math.max(most, ample) then amounts[meter], is_last[meter] = room, 1 end
    if room < least and short < 0 then short, left = meter - 1, room end
    for _, slice in ipairs(live) do
      if room >= least then break end
      room, wait = room + (slice[meter + 1] or 0), math.max(wait, slice[1] + window - now)
    end
  end
end
if short >= 0 then return {0, {}, short, left, wait, reserved, is_last} end

local id = by_id[corrected] and corrected or math.floor(now * slices / window)
local slice = by_id[id] or {now}
local written = {whole(id == corrected and slice[1] or now)}
for meter = 1, meters do
  local amount, reservation = amounts[meter], amounts[meter]
  if id == corrected then
    reservation = -argument(meter, 5)
  elseif corrected >= 0 then  -- A refund to a slice that has lapsed is dropped.
    amount, reservation = math.max(0, amount), 0
  end
  written[meter + 1] = whole(math.max(0, (slice[meter + 1] or 0) + amount))
  written[meters + meter + 1] = whole(math.max(0, (slice[meters + meter + 1] or 0) + reservation))
end
redis.call('HSET', key, whole(id), table.concat(written, ' '))
redis.call('PEXPIRE', key, ARGV[1])
return {id, amounts, -1, 0, 0, reserved, is_last}
