-- The operation that spends a cost on a counter.
--
-- operands  the counter, cost, max; for an undo, the cost is what stays charged
-- answer    how long to wait for room, or 0; after an undo, whether any cost came back, or the usage with an excess
local clock, log = require 'clock', require 'log'
local pack, read, sub = struct.pack, struct.unpack, string.sub
local values, usage, spent, HEADER, ENTRY = log.values, log.usage, log.spent, log.HEADER, log.ENTRY

local UNREADABLE, NEVER = -1, -2
local MAX_USAGE = 2e15 -- bounds what settlements add up to, so that sums stay exact

local charge = {}

-- stamp returns a counter's epoch, and the date that a charge would get: a counter's time never runs backwards.
local function stamp(k)
  if not values[k] then return clock.random, log.terms[k].date end
  local _, epoch, _, newest_at = read('<Bddd', values[k])
  return epoch, math.max(newest_at, log.terms[k].date)
end

-- wait_for returns how long it takes until an amount has slid out of a counter.
local function wait_for(k, excess)
  local value, window = values[k], log.terms[k].window
  local _, latest = stamp(k)
  for first = #(value or '') - ENTRY + 1, HEADER + 1, -ENTRY do
    local at, amount = read('<dd', value, first)
    if at + window > math.max(latest, clock.now) then excess = excess - amount end
    if first == HEADER + 1 and spent[k] > 0 and log.terms[k].coarse and log.same_slice(at, latest, window) then
      break -- the newest entry is moving
    end
    if excess <= 0 then return at + window - clock.now end
  end
  return latest + window - clock.now -- it waits for what this batch adds
end

function charge.read(op, input, at)
  op.counter, op.cost, op.max, at = read('<Hdd', input, at)
  return at
end

function charge.check(op)
  local k = op.counter
  if not usage[k] then return false, UNREADABLE end
  local excess = usage[k] + spent[k] + op.cost - op.max
  if excess <= 0 then return true, 0 end
  return false, op.cost > op.max and NEVER or wait_for(k, excess)
end

function charge.apply(op) spent[op.counter] = spent[op.counter] + op.cost end

-- receipt is what the call's record keeps, so that undo can find the charge.
function charge.receipt(op)
  local epoch, at = stamp(op.counter)
  return pack('<ddd', epoch, at, op.cost)
end

-- Merging only moves a charge later within its slice, so it is in the oldest entry that is not before it.
function charge.undo(op, call)
  local k, receipt = op.counter, table.remove(call.receipts, 1)
  local value, window = values[k], log.terms[k].window
  if not receipt or not usage[k] then return end
  local epoch, at, reserved = read('<ddd', receipt)
  local cost = reserved - op.cost
  if cost < 0 then
    spent[k] = spent[k] + math.max(math.min(-cost, MAX_USAGE - usage[k] - spent[k]), 0)
    return usage[k] + spent[k]
  end
  local current_epoch, latest = stamp(k)
  if not value or current_epoch ~= epoch or at + window <= math.max(latest, clock.now) or cost == 0 then return end
  for first = #value - ENTRY + 1, HEADER + 1, -ENTRY do
    local entry_at, amount = read('<dd', value, first)
    if entry_at >= at then
      if amount < cost or not log.same_slice(entry_at, at, window) then return end
      local version, _, total = read('<Bdd', value)
      local entries = sub(value, HEADER + 1, first - 1)
        .. (amount > cost and pack('<dd', entry_at, amount - cost) or '')
        .. sub(value, first + ENTRY)
      usage[k] = usage[k] - cost
      values[k] = entries ~= '' and pack('<Bdd', version, epoch, total - cost) .. entries
      if values[k] then redis.call('SET', KEYS[k], values[k], 'KEEPTTL') else redis.call('DEL', KEYS[k]) end
      return 1
    end
  end
end

return charge
