-- The sliding log. counters/log.go is its twin in memory.
--
--   | version | epoch | total | at | amount | at | amount | ...
--     1 byte                    newest        older
--
-- All but the version are little-endian doubles holding integers: times in microseconds, amounts
-- in thousandths. The epoch is random, and tells a counter from one made later under the same key.
-- The total is of all entries, including any that have slid out. The key must last until a window after
-- the end of the newest entry's slice, since a merge moves that entry and leaves the expiry alone.
local VERSION, TOTAL, HEADER, ENTRY = 1, 9, 17, 16
local SLICES, MAX_ENTRIES = 60, 100

-- stamp returns a log's epoch, and the time that a charge would get: a counter's time never runs backwards.
local function stamp(log)
  if not log then return new_epoch, now end
  local _, epoch, _, newest_at = read('<Bddd', log)
  return epoch, math.max(newest_at, now)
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

-- What plan finds, by index into KEYS: a counter's usage, or false if the key holds something else; what to
-- write; and the expiry, unless that is a patch. As copies of KEYS they need not grow.
local usage, writes, expiries = {unpack(KEYS)}, {unpack(KEYS)}, {unpack(KEYS)}

-- plan reads a run of logs, prepares to add an amount to each, and reports whether all then stay within a maximum.
-- It is one function, with its constants at hand, because Redis spends most of its time here.
local function plan(logs, from, to, window, added, max, coarse)
  local read, pack, now, usage, writes, expiries, HEADER, ENTRY = read, pack, now, usage, writes, expiries, HEADER, ENTRY
  local slice = floor(window / SLICES)
  local slice_start, all_fit, slice_expiry = now - now % slice, true, nil
  local merge_from = coarse and slice_start or now

  for k = from, to do
    local log, used, last = logs[k], 0, HEADER -- the entries that still count end at byte `last`
    local version, epoch, total, at, amount = VERSION, new_epoch, 0, -1, 0
    if log then
      last = #log
      if last > HEADER and (last - HEADER) % ENTRY == 0 then version, epoch, total, at, amount = read('<Bdddd', log) end
      local horizon = (at > now and at or now) - window
      if version ~= VERSION or not (total >= 0 and at >= 0 and at < 2^53) then
        used = false
      elseif at <= horizon then
        last = HEADER
      else
        used = total
        while last > HEADER + ENTRY do
          local oldest_at, oldest_amount = read('<dd', log, last - ENTRY + 1)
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
      writes[k], expiries[k] = pack('<ddd', total + added, at > now and at or now, amount + added), false
    else
      local new = pack('<Bdddd', VERSION, epoch, used + added, now, added)
      if last > HEADER then new = new .. sub(log, HEADER + 1, last) end
      if last >= HEADER + MAX_ENTRIES * ENTRY then new = sub(new, 1, HEADER) .. compact(sub(new, HEADER + 1), window) end
      slice_expiry = slice_expiry or expiry(slice_start + slice + window)
      writes[k], expiries[k] = new, slice_expiry
    end
  end
  return all_fit
end

-- save makes the planned writes to the first so many keys.
local function save(count)
  local KEYS, call, writes, expiries = KEYS, call, writes, expiries
  for k = 1, count do
    local bytes, expires = writes[k], expiries[k]
    if bytes and expires then
      call('SET', KEYS[k], bytes, 'EXAT', expires)
    elseif bytes then
      call('SETRANGE', KEYS[k], '9', bytes) -- at TOTAL; a number would have to be formatted
    end
  end
end

