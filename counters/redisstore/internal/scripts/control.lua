-- The operation that sets or clears an entry of the control table. The table is one hash, whose fields are a
-- kind and a name, as in "g:alice":
--
--   | version | since | duration | details
--     1 byte            0: no end   JSON, for Go alone
--
-- The field "revision" changes with every change, so that replicas can watch it cheaply.
--
-- operands  the hash; the duration, or -1 to clear; the field; the details
-- answer    the entry, after setting; whether there was one in force, after clearing
local clock = require 'clock'
local call = redis.call

local VERSION, HEADER = 1, 17

local control = {}

local function has_ended(value)
  if #value < HEADER or value:byte() ~= VERSION then return false end
  local since, duration = struct.unpack('<dd', value, 2)
  return duration > 0 and since + duration <= clock.now
end

function control.read(op, input, at)
  op.key, op.duration, op.field, op.details, at = struct.unpack('<HdI4c0I4c0', input, at)
  return at
end

function control.check() return true, 0 end

function control.apply(op)
  local key = KEYS[op.key]
  local some = call('HSCAN', key, string.format('%d', clock.random))[2] -- each change sweeps a few, from anywhere
  for i = 1, #some, 2 do
    if has_ended(some[i + 1]) then call('HDEL', key, some[i]) end
  end

  local old, new = call('HGET', key, op.field), struct.pack('<Bdd', VERSION, clock.now, op.duration) .. op.details
  if op.duration >= 0 then call('HSET', key, op.field, new) else call('HDEL', key, op.field) end
  call('HSET', key, 'revision', string.format('%d', clock.random))
  if call('HLEN', key) == 1 then call('DEL', key) end
  return op.duration >= 0 and new or old and not has_ended(old) and 1 or 0
end

return control
