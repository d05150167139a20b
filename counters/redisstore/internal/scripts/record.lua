-- The operation that records what a call was charged, so that it is charged once and can be undone.
--
--   | version | state | expires | attempt | digest | n | epoch | at | cost | ... | names | lease's end | costs
--     1 byte    1 byte                      16 bytes  1   one receipt for each of n counters
--
-- The names are for Go alone: the n counters' keys, then the call's other slots. The lease's end, if there is
-- one, is in digits. A settled call's record is a refunded one, so that every release refuses its id, and ends in the
-- costs that its other slots are to keep.
--
-- operands  the key, TTL, lease or 0, digest, and the names or, to settle, the costs
-- answer    the record that was there, or 0
local clock = require 'clock'
local pack, read, sub = struct.pack, struct.unpack, string.sub

local VERSION, HEADER, RECEIPT = 1, 35, 24
local PENDING, COMMITTED, REFUNDED, ABANDONED = 1, 2, 3, 4
local UNREADABLE = -1
local STALE_AFTER = 1000000 -- a charge that has waited this long for its other slots may have slid out

-- For each state, the steps that it takes and the state that follows; false deletes the record.
local MOVES = {
  [PENDING] = {commit = COMMITTED, refund = REFUNDED, abandon = ABANDONED, abort = false},
  [COMMITTED] = {refund = REFUNDED, settle = REFUNDED},
  [REFUNDED] = {},
  [ABANDONED] = {refund = REFUNDED, abandon = ABANDONED, abort = false},
}

local record, unsaved, expiries = {}, {}, {}

-- find returns a live record and its state, expiry and attempt; or else an answer.
local function find(key)
  local value = unsaved[key] or redis.pcall('GET', key)
  if not value then return 0 end
  if type(value) == 'table' and not value.err:find('^WRONGTYPE') then error(value) end
  if type(value) ~= 'string' or #value < HEADER then return UNREADABLE end
  local version, state, expires, attempt = read('<BBdd', value)
  if version ~= VERSION or not MOVES[state] then return UNREADABLE end
  if expires <= clock.now then return 0 end
  return value, state, expires, attempt
end

function record.read(op, input, at)
  op.key, op.ttl, op.lease, op.digest, op.text, at = read('<Hddc16I4c0', input, at)
  op.key = KEYS[op.key]
  return at
end

function record.check(op)
  local answer, state, expires = find(op.key)
  if state == PENDING and clock.now >= expires - op.ttl + STALE_AFTER then
    answer = string.char(VERSION, ABANDONED) .. sub(answer, 3)
  elseif state == COMMITTED and clock.now >= tonumber(answer:match('\n(%d+)$') or expires) then
    answer = string.char(VERSION, REFUNDED) .. sub(answer, 3)
  end
  return answer == 0, answer
end

function record.apply(op, call)
  local receipts = ''
  for i = 1, call.size do
    local receipt = call[i].kind.receipt
    if receipt then receipts = receipts .. receipt(call[i]) end
  end
  local state, expires = call.step == 'hold' and PENDING or COMMITTED, clock.now + op.ttl
  unsaved[op.key] = pack('<BBddc16B', VERSION, state, expires, call.attempt, op.digest, #receipts / RECEIPT) .. receipts .. op.text
    .. (op.lease > 0 and string.format('%d', clock.now + op.lease) or '')
  expiries[op.key] = expires
end

function record.save()
  for key, value in pairs(unsaved) do redis.call('SET', key, value, 'EXAT', clock.expiry(expiries[key])) end
end

-- advance takes a later step on the attempt's record, and hands the call the receipts that are still unreturned.
-- It writes before anything is undone: should Redis fail in between, nothing can come back twice.
function record.advance(op, call)
  local value, state, _, attempt = find(op.key)
  local next_state = state and MOVES[state][call.step]
  if next_state == nil or attempt ~= call.attempt then return false, value end
  if next_state then redis.call('SETRANGE', op.key, 1, string.char(next_state)) else redis.call('DEL', op.key) end
  if call.step == 'settle' then redis.call('SETRANGE', op.key, #value, op.text) end
  call.receipts = {}
  for i = 1, state == ABANDONED and 0 or value:byte(HEADER) do
    call.receipts[i] = sub(value, HEADER + (i - 1) * RECEIPT + 1, HEADER + i * RECEIPT)
  end
  return true, value
end

return record
