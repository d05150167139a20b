-- Adds to a tally, which is a sorted set.
--
-- KEYS[1]  the set
-- ARGV     INCR to add or GT to keep the greater, how many members stay, seconds to keep the set, then counts and members
local key, call = KEYS[1], redis.call

for i = 4, #ARGV, 2 do call('ZADD', key, ARGV[1], ARGV[i], ARGV[i + 1]) end
call('ZREMRANGEBYRANK', key, 0, -1 - ARGV[2])
return call('EXPIREAT', key, call('TIME')[1] + ARGV[3])
