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

return {now = now, random = random, expiry = expiry}
