-- Suspends or resumes a grant. All suspensions are one hash, with "g:" and the grant as the field:
--
--   | version | since | duration | details
--     1 byte            0: no end   JSON, for Go alone
--
-- The field "revision" changes with every change, so that replicas can watch it cheaply.
--
-- KEYS   the hash
-- input  the duration, or -1 to resume; the field (4-byte length first); the details
-- reply  the time, and whether the grant was suspended before
local SUSPENSION_VERSION, SUSPENSION_HEADER = 1, 17
local duration, field
duration, field, cursor = read('<dI4c0', input, cursor)

local all = call('HGETALL', KEYS[1])
for i = 1, #all, 2 do
  local value = all[i + 1]
  if #value >= SUSPENSION_HEADER and value:byte() == SUSPENSION_VERSION then
    local since, lasts = read('<dd', value, 2)
    if lasts > 0 and since + lasts <= now then call('HDEL', KEYS[1], all[i]) end
  end
end

local was = call('HDEL', KEYS[1], field)
if duration >= 0 then call('HSET', KEYS[1], field, pack('<Bdd', SUSPENSION_VERSION, now, duration) .. sub(input, cursor)) end
call('HSET', KEYS[1], 'revision', format('%d', new_epoch))
if call('HLEN', KEYS[1]) == 1 then call('DEL', KEYS[1]) end
return {now, was}
