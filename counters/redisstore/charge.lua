
-- Decides a batch of calls in order. Each key is read once, and written once if it changed.
--
-- KEYS   every counter, record and hash of approvals that the batch touches
-- input  for each call: flags (1 byte: 1 dry run, 2 approval), number of charges (1 byte), record's index into KEYS (2 bytes, or 0);
--        for each charge: index into KEYS (2 bytes), cost, max, window;
--        with an approval: its hashes' indexes into KEYS (2 bytes each), digest, the attempt that takes it or 0;
--        with a record: the state to give it (1 byte), TTL, attempt, digest, names (4-byte length first)
-- reply  for each call: minus its status, the index of the blocking charge, and the wait (or the attempt, or the used
--        approval's id), all left out if a call of only charges is allowed; then each charge's usage
local ALLOWED, LIMITED, UNREADABLE, REUSED, RECORDED, HELD = 1, 2, 3, 4, 4, 9 -- RECORDED + the record's state
local NEVER = -1

local KEYS = KEYS
local values = call('MGET', unpack(KEYS))
local windows, usage, added, coarse, expiries = {}, {}, {}, {}, {} -- by index into KEYS
local charged, costs, maxima = {}, {}, {} -- the call at hand

-- check reads a call's charges, and returns the status and the longest wait.
local function check(count)
  local status, blocker, wait = ALLOWED, 0, 0
  for i = 1, count do
    local k, cost, max, window
    k, cost, max, window, cursor = read('<Hddd', input, cursor)
    local used = usage[k] or open(KEYS[k], values[k], window)
    usage[k], windows[k], charged[i], costs[i], maxima[i] = used, window, k, cost, max
    if not used then
      status, blocker, wait = UNREADABLE, i - 1, NEVER
    elseif used + cost > max and wait ~= NEVER then
      local this_wait = cost > max and NEVER or wait_for(KEYS[k], values[k], window, used + cost - max)
      if this_wait == NEVER or this_wait > wait then
        status, blocker, wait = LIMITED, i - 1, this_wait
      end
    end
  end
  return status, blocker, wait
end

-- recall lets an earlier record overrule the check, or else records a call that is about to be charged.
local function recall(k, count, dry_run, status, blocker, wait)
  local state, ttl, attempt, digest, names
  state, ttl, attempt, digest, names, cursor = read('<Bddc16I4c0', input, cursor)
  local old_state, old_attempt, old_digest, expires = read_record(KEYS[k], values[k])
  if old_state == false then return UNREADABLE, count, NEVER end
  -- A charge that has waited this long for its other stages may have slid out.
  if old_state == PENDING and now >= expires - ttl + 1000000 then old_state = ABANDONED end
  if old_state then return old_digest == digest and RECORDED + old_state or REUSED, 0, old_attempt end

  if status == ALLOWED and not dry_run then
    local record = pack('<BBddc16B', RECORD_VERSION, state, now + ttl, attempt, digest, count)
    for i = 1, count do
      local counter = charged[i]
      local _, _, epoch, at = open(KEYS[counter], values[counter], windows[counter])
      record = record .. pack('<ddd', epoch, at, costs[i])
    end
    values[k], expiries[k] = record .. names, now + ttl
  end
  return status, blocker, wait
end

-- find_approval returns a function that spends the call's approval, or else nil and the call's status.
local function find_approval()
  local states, calls, digest, attempt
  states, calls, digest, attempt, cursor = read('<HHc64d', input, cursor)
  local a = parse_approval(redis.pcall('HGET', KEYS[states], digest))
  if a == false then return nil, UNREADABLE end
  if not a or a.gone or a.state ~= APPROVED then return nil, HELD end
  return function()
    if attempt == 0 then
      drop_approval(KEYS[states], KEYS[calls], digest)
    else
      a.state, a.taken_by, a.taken_at = TAKEN, attempt, now
      call('HSET', KEYS[states], digest, pack_approval(a))
    end
    return a.id
  end
end

local reply, replied = {}, 0
while cursor <= #input do
  local flags, count, record
  flags, count, record, cursor = read('<BBH', input, cursor)
  local status, blocker, wait = check(count)
  local spends = status == ALLOWED and flags == 0
  if not spends or record > 0 or count == 0 then
    local dry_run, spend_approval, refusal = flags % 2 == 1
    if flags >= 2 then spend_approval, refusal = find_approval() end
    if refusal then status, blocker, wait = refusal, count, 0 end
    if record > 0 then status, blocker, wait = recall(record, count, dry_run, status, blocker, wait) end
    spends = status == ALLOWED and not dry_run
    if spends and spend_approval then wait = spend_approval() end
    reply[replied + 1], reply[replied + 2], reply[replied + 3], replied = -status, blocker, wait, replied + 3
  end
  for i = 1, count do
    local k, cost = charged[i], costs[i]
    if spends and cost > 0 then
      usage[k], added[k], coarse[k] = usage[k] + cost, (added[k] or 0) + cost, maxima[i] > MAX_ENTRIES * cost
    end
    reply[replied + i] = usage[k] or 0
  end
  replied = replied + count
end

-- Counters first: should Redis fail in between, no record claims a charge that was not made.
for k = 1, #KEYS do
  if added[k] then save(KEYS[k], values[k], windows[k], added[k], coarse[k]) end
end
for k, expires in pairs(expiries) do keep(KEYS[k], values[k], expires) end
return reply
