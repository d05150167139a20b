-- Runs a batch of calls. Each counter is read once, and written once if it changed. Mostly the calls are
-- only charges and all of them fit, and then no single call is looked at.
--
-- KEYS     the batch's counters, then its other keys
-- ARGV[2]  what the batch asks of its counters, as log.load reads it
-- ARGV[3]  the calls, as calls.lua reads them
-- reply    each counter's usage before the batch, then the calls' answers if they were looked at
local log = require 'log'

if log.load(ARGV[2]) then
  log.save()
  return log.usage
end
return require('calls').run(ARGV[3])
