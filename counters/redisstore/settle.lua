
-- Commits, refunds, abandons or aborts one record. An abandoned one stays; an aborted one is deleted.
-- Each is safe to repeat.
--
-- KEYS   the record and, unless it is to be committed, the counters that it names
-- input  the action (1 byte), the record's attempt, then each counter's window
-- reply  the state that the record was in (0 if that attempt has none), and how many charges came back
local COMMIT, REFUND, ABORT = COMMITTED, REFUNDED, 5 -- all but ABORT are the state to set

-- give_back undoes a charge that still counts. Merging only moves a charge later within its slice,
-- so it is in the oldest entry that is not before it.
local function give_back(k, window, epoch, at, cost)
  local key = KEYS[k]
  local value = call('MGET', key)[1]
  if not value or not plan({[k] = value}, k, k, window, 0, math.huge) then return 0 end -- gone, or unreadable
  local current_epoch, latest = stamp(value)
  if current_epoch ~= epoch or at + window <= latest or cost == 0 then return 0 end
  for first = #value - ENTRY + 1, HEADER + 1, -ENTRY do
    local entry_at, amount = read('<dd', value, first)
    if entry_at >= at then
      if amount < cost or not same_slice(entry_at, at, window) then return 0 end
      local entries = sub(value, HEADER + 1, first - 1)
        .. (amount > cost and pack('<dd', entry_at, amount - cost) or '')
        .. sub(value, first + ENTRY)
      if entries == '' then
        call('DEL', key)
      else
        local total = read('<d', value, TOTAL + 1)
        call('SET', key, pack('<Bdd', VERSION, epoch, total - cost) .. entries, 'KEEPTTL')
      end
      return 1
    end
  end
  return 0
end

local action, wanted
action, wanted, cursor = read('<Bd', input, cursor)
local record = call('GET', KEYS[1])
local state, attempt = read_record(KEYS[1], record)
if not state or attempt ~= wanted then return {0, 0} end
if state == REFUNDED or state == COMMITTED and action ~= REFUND or state == ABANDONED and action == COMMIT then
  return {state, 0}
end

-- The record first: should Redis fail in between, nothing can come back twice.
if action == ABORT then
  call('DEL', KEYS[1])
else
  call('SETRANGE', KEYS[1], 1, string.char(action))
end
if state == ABANDONED then return {state, 0} end
local returned = 0
for k = 2, #KEYS do
  local epoch, at, cost = read('<ddd', record, RECORD_HEADER + (k - 2) * RECEIPT + 1)
  local window = read('<d', input, cursor + (k - 2) * 8)
  returned = returned + give_back(k, window, epoch, at, cost)
end
return {state, returned}
