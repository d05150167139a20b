#!lua
-- The sliding log, shared by the scripts that follow it. counters/log.go is its twin in memory.
--
--   | version | epoch | total | at | amount | at | amount | ...
--     1 byte                    newest        older
--
-- All but the version are little-endian doubles holding integers: times in microseconds, amounts
-- in thousandths. The epoch is random, and tells a counter from one made later under the same key.
-- The total is of all entries, including any that have slid out.
local VERSION, HEADER, ENTRY = 1, 17, 16
local TOTAL, TOTAL_TEXT = 9, '9' -- its offset; Redis is slow to format a number
local SLICES, MAX_ENTRIES = 60, 100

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
local kept_until, expiry -- formatting is slow, and a batch's keys mostly agree
local function keep(key, value, expires)
  if expires ~= kept_until then kept_until, expiry = expires, format('%d', expires / 1000000 + 2) end
  call('SET', key, value, 'EXAT', expiry)
end

-- open returns a counter's usage, the last byte of the entries that still count, its epoch, and the time
-- that a charge would get; or false if the key holds something else. Tables would cost more than reading twice.
local function open(key, value, window)
  if not value then -- MGET shows a key of another type as missing
    return call('EXISTS', key) == 0 and 0, HEADER, new_epoch, now
  end
  local last = #value
  if last % ENTRY ~= HEADER % ENTRY or last <= HEADER then return false end
  local version, epoch, used, newest_at = read('<Bddd', value)
  if version ~= VERSION or not (used >= 0 and newest_at < 2^53) then return false end
  local latest = newest_at > now and newest_at or now -- a counter's time never runs backwards
  local horizon = latest - window
  if newest_at <= horizon then return 0, HEADER, epoch, now end
  while last > HEADER + ENTRY do
    local at, amount = read('<dd', value, last - ENTRY + 1)
    if at > horizon then break end
    used, last = used - amount, last - ENTRY
  end
  return used, last, epoch, latest
end

-- wait_for returns how long it takes until an amount has slid out.
local function wait_for(key, value, window, excess)
  local _, last, _, charged_at = open(key, value, window)
  for first = last - ENTRY + 1, HEADER + 1, -ENTRY do
    local at, amount = read('<dd', value, first)
    excess = excess - amount
    if excess <= 0 then return at + window - now end
  end
  return charged_at + window - now -- it waits for what this script adds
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

-- save adds an amount. Under a coarse limit it joins the newest entry of the same slice, in place: that
-- entry's expiry covers the whole slice, and what has slid out can wait for the next one.
local function save(key, value, window, added, coarse)
  local slice = (window - window % SLICES) / SLICES
  if value then
    local total, at, amount = read('<ddd', value, TOTAL + 1)
    if at >= now or coarse and at >= now - now % slice then
      return call('SETRANGE', key, TOTAL_TEXT, pack('<ddd', total + added, at > now and at or now, amount + added))
    end
  end
  local used, last, epoch = 0, HEADER, new_epoch
  if value then used, last, epoch = open(key, value, window) end
  local log = pack('<Bdddd', VERSION, epoch, used + added, now, added)
  if last >= HEADER + MAX_ENTRIES * ENTRY then
    log = sub(log, 1, HEADER) .. compact(sub(log, HEADER + 1) .. sub(value, HEADER + 1, last), window)
  elseif last > HEADER then
    log = log .. sub(value, HEADER + 1, last)
  end
  keep(key, log, now - now % slice + slice + window)
end
