#!lua
-- What every script starts with.
local pack, read, call = struct.pack, struct.unpack, redis.call
local floor, sub, format = math.floor, string.sub, string.format

-- ARGV[1] opens with a clock for tests (0 means Redis's own) and the epoch for new counters.
local input = ARGV[1]
local now, new_epoch, cursor = read('<dd', input)
if now == 0 then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

-- expiry is for a value that matters until a time. The key outlives it by a second or two.
local function expiry(time) return format('%d', time / 1000000 + 2) end

