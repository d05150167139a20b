-- Charges a batch of calls. Each key is read once, and written once if it changed. Mostly there is room for
-- the whole batch, and the script ends here; otherwise decide.lua takes the calls in order.
--
-- KEYS   the batch's counters, then its records and hashes of approvals
-- input  the number of counters (2 bytes), and whether every call has charges and nothing else (1 byte);
--        for each run of counters on equal terms: the last of them (2 bytes), window, the sum of the costs
--        on each, its least max, whether the charges may be merged (1 byte)
-- reply  each counter's usage before the batch
local values = call('MGET', unpack(KEYS))
local counters, plain, runs = read('<HB', input, cursor)

local all_fit, to = true, 0
cursor = runs
while to < counters do
  local from, window, costs, max, coarse = to + 1
  to, window, costs, max, coarse, cursor = read('<HdddB', input, cursor)
  all_fit = plan(values, from, to, window, costs, max, coarse == 1) and all_fit
end
if all_fit and plain == 1 then
  save(counters)
  return usage
end

