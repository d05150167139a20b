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

local function is_taken(op, call)
  approvals.find(op)
  return op.found and op.found.state == approvals.TAKEN and op.found.taken_by == call.attempt
end

function approval.commit(op, call)
  if is_taken(op, call) then approvals.drop(op, op.digest) end
end

function approval.undo(op, call)
  if not is_taken(op, call) then return end
  op.found.state = approvals.APPROVED
  approvals.write(op, op.found)
end

return approval
