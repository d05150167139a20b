package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

// Read implements counters.Store. It runs no script, so it works on a Redis that is full.
func (s *Store) Read(ctx context.Context, keys []counters.Key) ([]counters.Usage, error) {
	n, err := s.network(ctx)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	keys = slices.Clone(keys) // the caller may stop waiting
	return detached(ctx, n, func(ctx context.Context) ([]counters.Usage, error) { return s.read(ctx, n, keys) })
}

func (s *Store) read(ctx context.Context, n *network, keys []counters.Key) (_ []counters.Usage, err error) {
	pipe, clocks := n.client.Pipeline(), map[*redis.Client]time.Time{}
	values, times := make([]*redis.StringCmd, len(keys)), make([]time.Time, len(keys))
	for i := range keys {
		name := s.keys.counter(&keys[i])
		if times[i], err = n.timeAt(ctx, name, clocks); err != nil {
			return nil, fmt.Errorf("read the time: %w", err)
		}
		values[i] = pipe.Get(ctx, name)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error

	var usages []counters.Usage
	for i, key := range keys {
		value, err := values[i].Bytes()
		if errors.Is(err, redis.Nil) {
			continue
		} else if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, fmt.Errorf("read a counter: %w", err)
		}
		if used, readable := usageAt(value, times[i], key.Window); used > 0 || !readable {
			usages = append(usages, counters.Usage{Key: key, Used: used, Unreadable: !readable})
		}
	}
	return usages, nil
}

// timeAt returns the time on the node that holds a key, asking each node once.
func (n *network) timeAt(ctx context.Context, key string, known map[*redis.Client]time.Time) (time.Time, error) {
	if n.clock != nil {
		return n.clock(), nil
	}
	node, err := n.nodeFor(ctx, key)
	if err == nil && known[node].IsZero() {
		known[node], err = node.Time(ctx).Result()
	}
	return known[node], err
}

// usageAt sums the entries of a log, as drawn in log.lua, that still count.
func usageAt(value []byte, now time.Time, window time.Duration) (used counters.Amount, readable bool) {
	const version, header, entry = 1, 17, 16
	if len(value) < header+entry || (len(value)-header)%entry != 0 || value[0] != version {
		return 0, false
	}
	if total, newest := readNumber(value[header-8:]), readNumber(value[header:]); total < 0 || newest >= 1<<53 {
		return 0, false
	}
	horizon := max(now.UnixMicro(), readNumber(value[header:])) - window.Microseconds()
	for rest := value[header:]; len(rest) > 0 && readNumber(rest) > horizon; rest = rest[entry:] {
		used += counters.Amount(readNumber(rest[8:]))
	}
	return used, true
}

// Reset implements counters.Store.
func (s *Store) Reset(ctx context.Context, keys []counters.Key) error {
	n, err := s.network(ctx)
	if err != nil {
		return err
	}
	pipe := n.client.Pipeline()
	for i := range keys {
		pipe.Del(ctx, s.keys.counter(&keys[i]))
	}
	if _, err := detached(ctx, n, pipe.Exec); err != nil {
		return fmt.Errorf("delete counters: %w", err)
	}
	return nil
}
