-- Does all that happens to an approval outside a charge.
--
-- KEYS   a grant's two hashes
-- input  the action (1 byte), the digest, an id or attempt, a timeout; the call's or the decision's JSON
-- reply  an outcome, and the approval and its call if there is one
local LOOK, OPEN, APPROVE, REJECT, USE, GIVE_BACK = 1, 2, 3, 4, 5, 6
local MAX_WAITING = 100

local states, calls = KEYS[1], KEYS[2]
local action, digest, number, timeout
action, digest, number, timeout, cursor = read('<Bc64dd', input, cursor)
local text = sub(input, cursor)
local a = parse_approval(call('HGET', states, digest))
if a == false then return {'unreadable'} end

local function answer(outcome) return {outcome, pack_approval(a), call('HGET', calls, digest) or ''} end

local function restart()
  a.expires = now + a.timeout
  call('HSET', states, digest, pack_approval(a))
  local second = floor(a.expires / 1000000) + 2
  for _, key in ipairs(KEYS) do
    if call('EXPIRETIME', key) < second then call('EXPIREAT', key, format('%d', second)) end
  end
end

if action == USE or action == GIVE_BACK then
  if not a or a.state ~= TAKEN or a.taken_by ~= number then return {'none'} end
  if action == USE then
    drop_approval(states, calls, digest)
  else
    a.state = APPROVED
    call('HSET', states, digest, pack_approval(a))
  end
  return {'done'}
end

if action == APPROVE or action == REJECT then
  if not a or a.gone or a.id ~= number then return {'none'} end
  if a.state ~= WAITING then return answer('found') end
  a.state, a.decision = action == APPROVE and APPROVED or REJECTED, text
  restart()
  return answer('done')
end

if a and not a.gone then return answer('found') end
local all, waiting = call('HGETALL', states), 0
for i = 1, #all, 2 do
  local other = parse_approval(all[i + 1])
  if other and other.gone then
    if action == OPEN then drop_approval(states, calls, all[i]) end
  elseif other and other.state == WAITING then
    waiting = waiting + 1
  end
end
if waiting >= MAX_WAITING then return {'full'} end
if action == LOOK then return {'none'} end
a = {state = WAITING, id = number, timeout = timeout, taken_by = 0, taken_at = 0, decision = ''}
call('HSET', calls, digest, text)
restart()
return answer('done')
