-- The time of this run, in microseconds.
--
-- ARGV[1]  a clock for tests, or 0 for Redis's own; a random number
local now, random = struct.unpack('<dd', ARGV[1])
if now == 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

-- expiry is for a value that matters until a time. The key outlives it by a second or two.
local function expiry(time) return string.format('%d', time / 1000000 + 2) end

-- keep makes a key last until a time at least.
local function keep(key, time)
  local second = expiry(time)
  if redis.call('EXPIRETIME', key) < tonumber(second) then redis.call('EXPIREAT', key, second) end
end

return {now = now, random = random, expiry = expiry, keep = keep}
