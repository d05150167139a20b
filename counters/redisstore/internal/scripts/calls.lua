-- Takes calls in order. A call is a step and a list of operations, and an operation's kind is a module with:
--
--   read(op, input, at)  fills in the operands, and returns where they end
--   check(op, call)      returns whether the call may pass, and an answer
--   apply(op, call)      runs if every check passed, and may return a new answer
--   commit(op, call)     optional: makes final what the step 'hold' applied
--   undo(op, call)       optional: takes back what was applied, and may return an answer
--   save()               optional: writes what apply has put off
--
-- input  for each call: step, attempt, the number of operations; for each of them: kind, operands
-- reply  for each call: whether it passed, then each operation's answer
local log = require 'log'
local read = struct.unpack

local CHECKING = {look = true, apply = true, hold = true}

local function decide(call, reply, first)
  local passed = true
  for i = 1, call.size do
    local ok, answer = call[i].kind.check(call[i], call)
    passed, reply[first + i] = passed and ok, answer
  end
  if passed and call.step ~= 'look' then
    for i = 1, call.size do
      reply[first + i] = call[i].kind.apply(call[i], call) or reply[first + i]
    end
  end
  return passed
end

-- conclude takes a later step, if the call's record, its last operation, allows it.
local function conclude(call, reply, first)
  local record = call[call.size]
  local passed, answer = record.kind.advance(record, call)
  for i = 1, call.size - 1 do
    local act = call[i].kind[call.step == 'commit' and 'commit' or 'undo']
    reply[first + i] = passed and act and act(call[i], call) or 0
  end
  reply[first + call.size] = answer
  return passed
end

local function run(input)
  local reply, kinds, call, at = {}, {}, {}, 1
  for k, used in ipairs(log.usage) do reply[k] = used or 0 end
  while at <= #input do
    call.step, call.attempt, call.size, at = read('<sdB', input, at)
    for i = 1, call.size do
      local op, name = call[i] or {}
      name, at = read('s', input, at)
      op.kind = kinds[name] or require(name)
      call[i], kinds[name], at = op, op.kind, op.kind.read(op, input, at)
    end
    local first = #reply + 1
    reply[first] = 0
    if (CHECKING[call.step] and decide or conclude)(call, reply, first) then reply[first] = 1 end
  end

  log.save() -- first: should Redis fail in between, nothing claims a charge that was not made
  for _, kind in pairs(kinds) do
    if kind.save then kind.save() end
  end
  return reply
end

return {run = run}
