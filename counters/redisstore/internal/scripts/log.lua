-- The batch's counters. Each is a sliding log, and the embedded store has its twin.
--
--   | version | epoch | total | at | amount | at | amount | ...
--     1 byte                    newest        older
--
-- All but the version are little-endian doubles holding integers: times in microseconds, amounts
-- in thousandths. The epoch is random, and tells a counter from one made later under the same key.
-- The total is of all entries, including any that have slid out. The key must last until a window after
-- the end of the newest entry's slice, since a merge moves that entry and leaves the expiry alone.
-- On a calendar, a charge is dated one window before its period ends, and so slides out then.
local clock = require 'clock'
local pack, read, call, floor, sub = struct.pack, struct.unpack, redis.call, math.floor, string.sub

local VERSION, HEADER, ENTRY = 1, 17, 16
local SLICES, MAX_ENTRIES = 60, 100
local COARSE, CALENDAR = 1, 2

local log = {HEADER = HEADER, ENTRY = ENTRY}

-- By index into KEYS: a counter's value; its usage, or false if the key holds something else; what to
-- write; and the expiry, unless that is a patch.
local values, usage, writes, expiries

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

-- plan reads a run of logs, prepares to add an amount to each, and reports whether all then stay within a maximum.
-- It is one function, with its constants at hand, because Redis spends most of its time here.
local function plan(from, to, window, added, max, coarse, date)
  local read, pack, values, usage, writes, expiries, HEADER, ENTRY = read, pack, values, usage, writes, expiries, HEADER, ENTRY
  local now, new_epoch, slice = clock.now, clock.random, floor(window / SLICES)
  local slice_start, all_fit, slice_expiry = date - date % slice, true, nil
  local merge_from = coarse and slice_start or date

  for k = from, to do
    local value, used, last = values[k], 0, HEADER -- the entries that still count end at byte `last`
    local version, epoch, total, at, amount = VERSION, new_epoch, 0, -1, 0
    if value then
      last = #value
      if last > HEADER and (last - HEADER) % ENTRY == 0 then version, epoch, total, at, amount = read('<Bdddd', value) end
      local horizon = (at > now and at or now) - window
      if version ~= VERSION or not (total >= 0 and at >= 0 and at < 2^53) then
        used = false
      elseif at <= horizon then
        last = HEADER
      else
        used = total
        while last > HEADER + ENTRY do
          local oldest_at, oldest_amount = read('<dd', value, last - ENTRY + 1)
          if oldest_at > horizon then break end
          used, last = used - oldest_amount, last - ENTRY
        end
      end
    elseif call('EXISTS', KEYS[k]) == 1 then -- MGET shows a key of another type as missing
      used = false
    end

    usage[k] = used
    if not used or used + added > max then
      all_fit, writes[k] = false, false
    elseif added == 0 then
      writes[k] = false
    elseif at >= merge_from then -- in place; trimming can wait for the next entry
      writes[k], expiries[k] = pack('<ddd', total + added, at > date and at or date, amount + added), false
    else
      local new = pack('<Bdddd', VERSION, epoch, used + added, date, added)
      if last > HEADER then new = new .. sub(value, HEADER + 1, last) end
      if last >= HEADER + MAX_ENTRIES * ENTRY then new = sub(new, 1, HEADER) .. compact(sub(new, HEADER + 1), window) end
      slice_expiry = slice_expiry or clock.expiry(slice_start + slice + window)
      writes[k], expiries[k] = new, slice_expiry
    end
  end
  return all_fit
end

-- read_run returns a run's terms, with the date that its charges get.
local function read_run(input, from)
  local to, window, asked, max, kind, at = read('<HdddB', input, from)
  if kind ~= CALENDAR then return at, to, window, asked, max, kind == COARSE, clock.now end
  local bounds = {read('<dddd', input, at)}
  local date = clock.now -- outside the bounds it counts for a window; a later date would push the period's charges out early
  for i = 2, 4 do
    if bounds[i - 1] <= clock.now and clock.now < bounds[i] then date = bounds[i] - window end
  end
  return bounds[5], to, window, asked, max, false, date
end

-- load reads the counters and plans for every charge. It reports whether that decides all of the calls.
-- Otherwise it leaves each counter's terms in log.terms, where the calls add up what they spend.
--
-- input  the number of counters; whether the calls are only charges to be made; for each run of counters on equal
--        terms: the last of them, window, the sum of the costs on each, its least max, and 0, COARSE if charges may
--        merge, or CALENDAR and the bounds of three periods
function log.load(input)
  local count, only_charges, runs = read('<HB', input)
  values = count > 0 and call('MGET', unpack(KEYS, 1, count)) or {}
  usage, writes, expiries = {unpack(values)}, {unpack(values)}, {unpack(values)} -- as copies, they need not grow
  log.values, log.usage = values, usage

  local decided, to, at = only_charges == 1, 0, runs
  while to < count do
    local from, window, asked, max, coarse, date = to + 1
    at, to, window, asked, max, coarse, date = read_run(input, at)
    decided = plan(from, to, window, asked, max, coarse, date) and decided
  end
  if decided then return true end

  log.terms, log.spent, at = {}, {}, runs
  while #log.terms < count do
    local terms = {}
    at, to, terms.window, terms.asked, terms.max, terms.coarse, terms.date = read_run(input, at)
    for k = #log.terms + 1, to do log.terms[k], log.spent[k] = terms, 0 end
  end
  return false
end

-- save writes what was planned, or what the calls did spend if that is less.
function log.save()
  local KEYS, call, writes, expiries = KEYS, call, writes, expiries
  for k, spent in ipairs(log.spent or {}) do
    local terms = log.terms[k]
    if spent == 0 then
      writes[k] = false
    elseif spent ~= terms.asked or not writes[k] then
      plan(k, k, terms.window, spent, math.huge, terms.coarse, terms.date)
    end
  end
  for k = 1, #writes do
    local bytes, expires = writes[k], expiries[k]
    if bytes and expires then
      call('SET', KEYS[k], bytes, 'EXAT', expires)
    elseif bytes then
      call('SETRANGE', KEYS[k], '9', bytes) -- at the total; a number would have to be formatted
    end
  end
end

log.same_slice = same_slice
return log
