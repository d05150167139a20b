
-- A record says what a request was charged:
--
--   | version | state | expires | attempt | digest | n | epoch | at | cost | ... | names
--     1 byte    1 byte                      16 bytes  1   one receipt for each of n counters
--
-- The names are for Go alone: the n counters' keys, then the records of the call's other stages.
local RECORD_VERSION, RECORD_HEADER, RECEIPT = 1, 35, 24
local PENDING, COMMITTED, REFUNDED, ABANDONED = 1, 2, 3, 4

-- read_record returns a live record's state, attempt, digest and expiry; nil if there is none; or false.
local function read_record(key, value)
  if not value then
    if call('EXISTS', key) == 1 then return false end -- MGET shows a key of another type as missing
    return nil
  end
  if #value < RECORD_HEADER or value:byte() ~= RECORD_VERSION then return false end
  local state, expires, attempt, digest = read('<Bddc16', value, 2)
  if state < PENDING or state > ABANDONED then return false end
  if expires <= now then return nil end
  return state, attempt, digest, expires
end
