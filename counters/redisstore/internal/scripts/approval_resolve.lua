-- The operation that approves or rejects a call that is waiting.
--
-- further operands  the approval's id, its new state, the decision
local approvals = require 'approvals'

local resolve = {}

function resolve.read(op, input, at)
  op.id, op.state, op.decision, at = struct.unpack('<ddI4c0', input, approvals.read(op, input, at))
  return at
end

function resolve.check(op)
  local answer = approvals.find(op)
  if op.found and op.found.id ~= op.id then return false, approvals.NONE end
  return op.found and op.found.state == approvals.WAITING, answer
end

function resolve.apply(op)
  op.found.state, op.found.decision = op.state, op.decision
  return approvals.restart(op, op.found)
end

return resolve
