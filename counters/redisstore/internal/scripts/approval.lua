-- The operation that lets a call pass only if a person has approved it, and uses the approval up.
-- A call that spans slots takes it first, and later uses it up or gives it back.
local approvals, clock = require 'approvals', require 'clock'

local approval = {read = approvals.read}

function approval.check(op)
  local answer = approvals.find(op)
  if answer == approvals.NONE then answer = approvals.room(op) end
  return op.found and op.found.state == approvals.APPROVED, answer
end

function approval.apply(op, call)
  if call.step ~= 'hold' then return approvals.drop(op, op.digest) end
  op.found.state, op.found.taken_by, op.found.taken_at = approvals.TAKEN, call.attempt, clock.now
  approvals.write(op, op.found)
end

local function taken(op, call)
  local _, a = approvals.find(op)
  return a and a.state == approvals.TAKEN and a.taken_by == call.attempt and a
end

function approval.commit(op, call)
  if taken(op, call) then approvals.drop(op, op.digest) end
end

function approval.undo(op, call)
  local a = taken(op, call)
  if not a then return end
  a.state = approvals.APPROVED
  approvals.write(op, a)
end

return approval
