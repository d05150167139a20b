-- Notes that a grant may have approvals, so that listing them needs no SCAN.
--
-- KEYS   a sorted set of grants, by the time until which they may have any
-- input  how long that is from now; the grant
local span
span, cursor = read('<d', input, cursor)
call('ZREMRANGEBYSCORE', KEYS[1], '-inf', format('%d', now))
call('ZADD', KEYS[1], 'GT', format('%d', now + span), sub(input, cursor))
local last = call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]
call('EXPIREAT', KEYS[1], expiry(last))
return {}
