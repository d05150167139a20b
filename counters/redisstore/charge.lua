
-- Decides a batch of calls in order. Each key is read once, and written once if it changed.
--
-- KEYS   every counter that the batch touches
-- input  for each call: flags (1 byte), number of charges (1 byte),
--        and for each charge: index into KEYS (2 bytes), cost, max, window
-- reply  for each call: status, index of the blocking charge, wait, and each charge's usage
local DRY_RUN = 1
local ALLOWED, LIMITED, UNREADABLE = 1, 2, 3

local values = call('MGET', unpack(KEYS))
local logs, reply, replied = {}, {}, 0
local charged, costs, maxima = {}, {}, {} -- the call at hand

while cursor <= #input do
  local flags, count
  flags, count, cursor = read('BB', input, cursor)

  local status, blocker, wait = ALLOWED, 0, 0
  for i = 1, count do
    local k, cost, max, window
    k, cost, max, window, cursor = read('<Hddd', input, cursor)
    local log = logs[k] or open(KEYS[k], values[k], window)
    logs[k], charged[i], costs[i], maxima[i] = log, log, cost, max
    if not log then
      status, blocker, wait = UNREADABLE, i - 1, NEVER
    elseif log.used + cost > max and wait ~= NEVER then
      local this_wait = wait_for(log, cost, max)
      if this_wait == NEVER or this_wait > wait then
        status, blocker, wait = LIMITED, i - 1, this_wait
      end
    end
  end

  reply[replied + 1], reply[replied + 2], reply[replied + 3] = status, blocker, wait
  replied = replied + 3
  local spend = status == ALLOWED and flags ~= DRY_RUN
  for i = 1, count do
    local log, cost = charged[i], costs[i]
    if spend and cost > 0 then
      log.used, log.added, log.coarse = log.used + cost, log.added + cost, maxima[i] > MAX_ENTRIES * cost
    end
    reply[replied + i] = log and log.used or 0
  end
  replied = replied + count
end

for k = 1, #KEYS do
  local log = logs[k]
  if log and log.added > 0 then save(KEYS[k], log) end
end
return reply
