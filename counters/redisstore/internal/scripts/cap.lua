-- The operation that caps the counters which a grant creates. They are a sorted set of digests of their
-- names, by the time until which the grant's last charge on each counts.
--
-- operands  the set, the cap, the number of counters; for each: its digest, its window, its place in KEYS or else 0,
--           and, if it is in another slot, whether it was last seen unused
-- answer    1 if the call needs more new counters than there is room for, and otherwise 0
local clock, log = require 'clock', require 'log'
local read, call, format = struct.unpack, redis.call, string.format

local SWEEP = 64 -- above what a call can add, and few enough not to hold Redis up

local cap, now, latest = {}, format('%d', clock.now), {}

function cap.read(op, input, at)
  op.key, op.max, op.size, at = read('<HdB', input, at)
  op.key = KEYS[op.key]
  for i = 1, op.size do
    local digest, window, k, unused
    digest, window, k, unused, at = read('<c16dHB', input, at)
    op[i] = {digest = digest, window = window, is_new = k == 0 and unused == 1 or k > 0 and log.usage[k] == 0 and log.spent[k] == 0}
  end
  return at
end

local function has_place(op, i)
  return tonumber(call('ZSCORE', op.key, op[i].digest) or 0) > clock.now
end

function cap.check(op)
  local needed = 0
  for i = 1, op.size do
    -- One that was refunded or reset may still have its place.
    if op[i].is_new and not has_place(op, i) then needed = needed + 1 end
  end
  local fits = needed == 0 or call('ZCOUNT', op.key, '(' .. now, '+inf') + needed <= op.max
  return fits, fits and 0 or 1
end

function cap.apply(op)
  for i = 1, op.size do
    local ends = clock.now + op[i].window
    if op[i].is_new then
      local lapsed = call('ZCOUNT', op.key, '-inf', now)
      if lapsed > 0 then call('ZREMRANGEBYRANK', op.key, 0, math.min(lapsed, SWEEP) - 1) end
    end
    -- A place that has lapsed may not be swept yet, and must not come back past the cap.
    if op[i].is_new or has_place(op, i) then
      call('ZADD', op.key, 'GT', format('%d', ends), op[i].digest)
      latest[op.key] = math.max(latest[op.key] or 0, ends)
    end
  end
end

function cap.save()
  for key, time in pairs(latest) do clock.keep(key, time) end
end

return cap
