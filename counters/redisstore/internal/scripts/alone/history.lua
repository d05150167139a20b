-- Appends to the history, a stream whose entries have the fields "offset" and "data". The offset is the size of all
-- earlier entries, so the stream knows its own size without a second key that could disagree with it.
--
-- KEYS[1]  the stream
-- ARGV     the most bytes to keep, what an entry counts for beside its data, seconds to keep the stream, then the entries
local key, call = KEYS[1], redis.call
local max_bytes, overhead, added = tonumber(ARGV[1]), tonumber(ARGV[2]), #ARGV - 3

local newest, offset = call('XREVRANGE', key, '+', '-', 'COUNT', 1)[1], 0
if newest then offset = newest[2][2] + #newest[2][4] + overhead end

-- A bound that was lowered is reached in steps, so that no call waits for it.
local function trim(most)
  for _ = 0, most, 20 do
    local oldest = call('XRANGE', key, '-', '+', 'COUNT', 20)
    local surplus = 0
    while oldest[surplus + 1] and offset - oldest[surplus + 1][2][2] > max_bytes do surplus = surplus + 1 end
    if surplus > 0 then call('XTRIM', key, 'MAXLEN', call('XLEN', key) - surplus) end
    if surplus < 20 then break end
  end
end

trim(0) -- a script that fails keeps its writes, so a user who may add but not trim must fail before adding more
for i = 4, #ARGV do
  call('XADD', key, '*', 'offset', string.format('%d', offset), 'data', ARGV[i])
  offset = offset + #ARGV[i] + overhead
end
trim(added + 1000)
return call('EXPIREAT', key, call('TIME')[1] + ARGV[3])
