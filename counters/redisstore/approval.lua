-- A grant's approvals are two hashes, both by the digest of the call. One holds what the approver
-- sees, and the other these:
--
--   | version | state | expires | id | timeout | taken by | taken at | decision
--     1 byte    1 byte                                                 JSON, for Go alone
--
-- On a cluster, a call that spans slots takes its approval, and later uses it up or gives it back.
local APPROVAL_VERSION, APPROVAL_LAYOUT, APPROVAL_HEADER = 1, '<BBddddd', 42
local WAITING, APPROVED, REJECTED, TAKEN = 1, 2, 3, 4
local TAKEN_FOR = 10000000 -- after which it counts as used

-- parse_approval returns an approval; nil if there is none; or false if the value is something else.
local function parse_approval(value)
  if not value then return nil end
  if type(value) ~= 'string' or #value < APPROVAL_HEADER or value:byte() ~= APPROVAL_VERSION then return false end
  local _, state, expires, id, timeout, taken_by, taken_at = read(APPROVAL_LAYOUT, value)
  if state < WAITING or state > TAKEN then return false end
  return {state = state, expires = expires, id = id, timeout = timeout, taken_by = taken_by, taken_at = taken_at,
    decision = sub(value, APPROVAL_HEADER + 1), gone = expires <= now or state == TAKEN and taken_at + TAKEN_FOR <= now}
end

local function pack_approval(a)
  return pack(APPROVAL_LAYOUT, APPROVAL_VERSION, a.state, a.expires, a.id, a.timeout, a.taken_by, a.taken_at) .. a.decision
end

local function drop_approval(states, calls, digest)
  call('HDEL', states, digest)
  call('HDEL', calls, digest)
end

