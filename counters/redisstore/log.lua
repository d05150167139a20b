#!lua
-- The sliding log, shared by the scripts that follow it. counters/log.go is its twin in memory.
--
--   | version | epoch | total | at | amount | at | amount | ...
--     1 byte                    newest        older
--
-- All but the version are little-endian doubles holding integers: times in microseconds, amounts
-- in thousandths. The epoch is random, and tells a counter from one made later under the same key.
local VERSION, HEADER, ENTRY = 1, 17, 16
local SLICES, MAX_ENTRIES, FEW_ENTRIES = 60, 100, 16
local NEVER = -1

local pack, read, call = struct.pack, struct.unpack, redis.call
local floor, sub, format = math.floor, string.sub, string.format

-- ARGV[1] opens with a clock for tests (0 means Redis's own) and the epoch for new counters.
local input = ARGV[1]
local now, new_epoch, cursor = read('<dd', input)
if now == 0 then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

-- keep writes a value that matters until a time. The key outlives it by a second or two.
local function keep(key, value, expires)
  call('SET', key, value, 'EXAT', format('%d', expires / 1000000 + 2))
end

-- open returns the part of a counter that still counts, or false if the key holds something else.
-- The live entries end at byte `last`. `added` is what this script has spent, at the time `at`.
local function open(key, value, window)
  local epoch, used, last, newest_at = new_epoch, 0, HEADER, now
  if value then
    last = #value
    if last < HEADER + ENTRY or (last - HEADER) % ENTRY ~= 0 then return false end
    local version
    version, epoch, used, newest_at = read('<Bddd', value)
    if version ~= VERSION or not (used >= 0 and newest_at < 2^53) then return false end
    while last > HEADER do
      local at, amount = read('<dd', value, last - ENTRY + 1)
      if at + window > now then break end
      used, last = used - amount, last - ENTRY
    end
  elseif call('EXISTS', key) == 1 then -- MGET shows a key of another type as missing
    return false
  end
  return {value = value or '', window = window, epoch = epoch, used = used, last = last, added = 0, coarse = false,
    at = newest_at > now and newest_at or now}
end

-- wait_for returns how long it takes until a cost that does not fit now will fit.
local function wait_for(log, cost, max)
  if cost > max then return NEVER end
  local excess = log.used + cost - max
  for last = log.last, HEADER + ENTRY, -ENTRY do
    local at, amount = read('<dd', log.value, last - ENTRY + 1)
    excess = excess - amount
    if excess <= 0 then return at + log.window - now end
  end
  return log.at + log.window - now -- it waits for what this script added
end

local function same_slice(a, b, window)
  local slice = floor(window / SLICES)
  return floor(a / slice) == floor(b / slice)
end

-- compact leaves one entry for each slice, at the slice's latest time.
local function compact(entries, window)
  local merged, at, amount = {}, read('<dd', entries)
  for first = ENTRY + 1, #entries, ENTRY do
    local older_at, older_amount = read('<dd', entries, first)
    if same_slice(at, older_at, window) then
      amount = amount + older_amount
    else
      merged[#merged + 1] = pack('<dd', at, amount)
      at, amount = older_at, older_amount
    end
  end
  return table.concat(merged) .. pack('<dd', at, amount)
end

-- save writes what was added as the newest entry.
local function save(key, log)
  local value, window, last = log.value, log.window, log.last
  local at, amount, first = log.at, log.added, HEADER + 1
  if last > HEADER then
    local newest_at, newest_amount = read('<dd', value, first)
    if newest_at == at or log.coarse and last >= HEADER + FEW_ENTRIES * ENTRY and same_slice(at, newest_at, window) then
      amount, first = amount + newest_amount, first + ENTRY
    end
  end
  value = pack('<Bdddd', VERSION, log.epoch, log.used, at, amount) .. sub(value, first, last)
  if #value > HEADER + MAX_ENTRIES * ENTRY then
    value = sub(value, 1, HEADER) .. compact(sub(value, HEADER + 1), window)
  end
  keep(key, value, at + window)
end
