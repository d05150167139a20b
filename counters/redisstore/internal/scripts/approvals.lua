-- A grant's approvals are two hashes, both by the digest of the call. One holds what the approver
-- sees, and the other these:
--
--   | version | state | expires | id | timeout | taken by | taken at | decision
--     1 byte    1 byte                                                 JSON, for Go alone
--
-- Every operation on an approval starts with the operands: both hashes, the digest.
-- Its answer is the approval, or else one of these numbers.
local NONE, UNREADABLE, FULL = 0, -1, -2

local clock = require 'clock'
local read, call = struct.unpack, redis.call

local VERSION, LAYOUT, HEADER = 1, '<BBddddd', 42
local WAITING, APPROVED, REJECTED, TAKEN = 1, 2, 3, 4
local TAKEN_FOR = 10000000 -- after which it counts as used
local MAX_WAITING = 100
local NOTE = 'waiting' -- a field among the calls; see note

local counts = {} -- of those that wait, by key

local approvals = {WAITING = WAITING, APPROVED = APPROVED, REJECTED = REJECTED, TAKEN = TAKEN, NONE = NONE}

-- parse returns nothing for a value that is no approval.
local function parse(value)
  if type(value) ~= 'string' or #value < HEADER then return end
  local version, state, expires, id, timeout, taken_by, taken_at = read(LAYOUT, value)
  if version ~= VERSION or state < WAITING or state > TAKEN then return end
  return {state = state, expires = expires, id = id, timeout = timeout, taken_by = taken_by, taken_at = taken_at,
    decision = value:sub(HEADER + 1), gone = expires <= clock.now or state == TAKEN and taken_at + TAKEN_FOR <= clock.now}
end

function approvals.read(op, input, at)
  op.states, op.calls, op.digest, at = read('<HHc64', input, at)
  op.states, op.calls = KEYS[op.states], KEYS[op.calls]
  return at
end

-- find leaves the live approval, if any, in op.found. It returns the answer, and the approval even if it is gone.
function approvals.find(op)
  local value = redis.pcall('HGET', op.states, op.digest)
  if type(value) == 'table' and not value.err:find('^WRONGTYPE') then error(value) end
  local a = parse(value)
  op.found = a and not a.gone and a or nil
  return op.found and value or value and not a and UNREADABLE or NONE, a
end

-- note keeps a count for later runs, since reading all of a grant's approvals is slow. It holds until the first of
-- them lapses, and for a second at most, because older releases do not keep it up.
local function note(op, count)
  if call('HLEN', op.states) < MAX_WAITING then return call('HDEL', op.calls, NOTE) end
  call('HSET', op.calls, NOTE, struct.pack('<dd', count.valid_until, count.waiting))
  clock.keep(op.calls, count.valid_until)
end

-- count returns how many of the grant's approvals wait. Whenever it reads them all, it sweeps out those that are gone.
local function count(op)
  local found = counts[op.states]
  if found then return found end
  local noted = call('HGET', op.calls, NOTE)
  found = {}
  counts[op.states] = found
  if noted then found.valid_until, found.waiting = read('<dd', noted) end
  if noted and found.valid_until > clock.now then return found end

  local all = call('HGETALL', op.states)
  found.valid_until, found.waiting = clock.now + 1000000, 0
  for i = 1, #all, 2 do
    local a = parse(all[i + 1])
    if a and a.gone then
      approvals.drop(op, all[i])
    elseif a and a.state == WAITING then
      found.valid_until, found.waiting = math.min(found.valid_until, a.expires), found.waiting + 1
    end
  end
  note(op, found)
  return found
end

-- room returns NONE if the grant may open one more, and otherwise FULL. Unless it must sweep, it counts only if need be.
function approvals.room(op, sweep)
  if not counts[op.states] and not sweep and call('HLEN', op.states) < MAX_WAITING then return NONE end
  return count(op).waiting < MAX_WAITING and NONE or FULL
end

function approvals.drop(op, digest)
  call('HDEL', op.states, digest)
  call('HDEL', op.calls, digest)
end

function approvals.write(op, a)
  local value = struct.pack(LAYOUT, VERSION, a.state, a.expires, a.id, a.timeout, a.taken_by, a.taken_at) .. a.decision
  call('HSET', op.states, op.digest, value)
  return value
end

-- restart writes an approval that was just opened or decided, with its whole timeout ahead of it.
function approvals.restart(op, a)
  a.expires = clock.now + a.timeout
  local found = count(op)
  local value = approvals.write(op, a)
  found.waiting = found.waiting + (a.state == WAITING and 1 or -1) -- a new one outlasts the note
  note(op, found)
  clock.keep(op.states, a.expires)
  clock.keep(op.calls, a.expires)
  return value
end

return approvals
