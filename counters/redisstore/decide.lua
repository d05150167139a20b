-- Goes on from charge.lua, and decides the calls in order.
--
-- ARGV[2]  for each call: whether it is a dry run, whether it needs approval, its number of charges (1 byte each),
--          its record (2 bytes, or 0); for each charge: counter (2 bytes), cost, max;
--          with an approval: its hashes (2 bytes each), digest, the attempt that takes it or 0;
--          with a record: the state to give it (1 byte), TTL, attempt, digest, names (4-byte length first).
--          Keys are given by their index.
-- reply    goes on for each call: status, index of the blocking charge, wait (or the attempt, or the used approval's id)
local ALLOWED, LIMITED, UNREADABLE, REUSED, RECORDED, HELD = 1, 2, 3, 4, 4, 9 -- RECORDED + the record's state
local NEVER = -1

local windows, asked, coarse, added, records = {}, {}, {}, {}, {} -- by index into KEYS
while #windows < counters do
  local last, window, costs, _, is_coarse
  last, window, costs, _, is_coarse, runs = read('<HdddB', input, runs)
  for k = #windows + 1, last do windows[k], asked[k], coarse[k], added[k] = window, costs, is_coarse == 1, 0 end
end
input, cursor = ARGV[2], 1
local charged, costs = {}, {} -- the call at hand

-- wait_for returns how long it takes until an amount has slid out of a counter.
local function wait_for(k, excess)
  local log, window = values[k], windows[k]
  local _, latest = stamp(log)
  for first = #(log or '') - ENTRY + 1, HEADER + 1, -ENTRY do
    local at, amount = read('<dd', log, first)
    if at + window > latest then excess = excess - amount end
    if first == HEADER + 1 and added[k] > 0 and coarse[k] and same_slice(at, latest, window) then break end -- it is moving
    if excess <= 0 then return at + window - now end
  end
  return latest + window - now -- it waits for what this script adds
end

-- check reads a call's charges, and returns the status and the longest wait.
local function check(count)
  local status, blocker, wait = ALLOWED, 0, 0
  for i = 1, count do
    local k, cost, max
    k, cost, max, cursor = read('<Hdd', input, cursor)
    charged[i], costs[i] = k, cost
    local excess = usage[k] and usage[k] + added[k] + cost - max
    if not excess then
      status, blocker, wait = UNREADABLE, i - 1, NEVER
    elseif excess > 0 and wait ~= NEVER then
      local this_wait = cost > max and NEVER or wait_for(k, excess)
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
      local epoch, at = stamp(values[charged[i]])
      record = record .. pack('<ddd', epoch, at, costs[i])
    end
    values[k], records[k] = record .. names, now + ttl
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

local reply, replied = {}, counters
for k = 1, counters do reply[k] = usage[k] or 0 end
while cursor <= #input do
  local dry_run, approval, count, record, spend_approval, refusal
  dry_run, approval, count, record, cursor = read('<BBBH', input, cursor)
  dry_run = dry_run == 1
  local status, blocker, wait = check(count)
  if approval == 1 then spend_approval, refusal = find_approval() end
  if refusal then status, blocker, wait = refusal, count, 0 end
  if record > 0 then status, blocker, wait = recall(record, count, dry_run, status, blocker, wait) end
  if status == ALLOWED and not dry_run then
    if spend_approval then wait = spend_approval() end
    for i = 1, count do added[charged[i]] = added[charged[i]] + costs[i] end
  end
  reply[replied + 1], reply[replied + 2], reply[replied + 3], replied = status, blocker, wait, replied + 3
end

for k = 1, counters do
  if added[k] == 0 then
    writes[k] = false
  elseif added[k] ~= asked[k] or not writes[k] then
    plan(values, k, k, windows[k], added[k], math.huge, coarse[k])
  end
end
save(counters) -- first: should Redis fail in between, no record claims a charge that was not made
for k, expires in pairs(records) do call('SET', KEYS[k], values[k], 'EXAT', expiry(expires)) end
return reply
