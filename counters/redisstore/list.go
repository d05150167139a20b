package redisstore

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

const (
	scanCount = 1000
	// maxScans bounds the work for one page when few keys match.
	maxScans = 500
)

// position is where a listing goes on. SCAN cannot stop at an exact count, so it carries the few
// keys that did not fit on the last page.
type position struct {
	Cursor  uint64   `json:"c,omitempty"`
	Done    bool     `json:"d,omitempty"`
	Pending []string `json:"p,omitempty"`
}

func parsePosition(token string) (at position, err error) {
	if token == "" {
		return at, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(text, &at) != nil {
		return at, counters.ErrBadCursor
	}
	return at, nil
}

func (p position) token() (string, error) {
	if p.Done && len(p.Pending) == 0 {
		return "", nil
	}
	text, err := json.Marshal(p)
	return base64.RawURLEncoding.EncodeToString(text), err
}

// List implements counters.Store. Like SCAN, it may repeat a counter while Redis resizes its tables.
func (s *Store) List(ctx context.Context, filter counters.Filter, cursor string, size int) (counters.Page, error) {
	at, err := parsePosition(cursor)
	if err != nil {
		return counters.Page{}, err
	}
	size = max(size, 1)
	keys, count := s.matching(at.Pending, filter), scanCount
	for scans := 0; len(keys) < size && !at.Done && scans < maxScans; scans++ {
		names, next, err := s.client.Scan(ctx, at.Cursor, s.keys.pattern(filter), int64(count)).Result()
		if err != nil {
			return counters.Page{}, fmt.Errorf("scan: %w", err)
		}
		found, room := s.matching(names, filter), size-len(keys)
		if len(found) > room && count > 1 {
			count = max(1, count*room/len(found)/2) // the same stretch again, in smaller steps
			continue
		}
		keys = append(keys, found...)
		at.Cursor, at.Done = next, next == 0
	}

	size, at.Pending = min(size, len(keys)), nil
	for _, key := range keys[size:] {
		at.Pending = append(at.Pending, s.keys.counter(&key))
	}
	var page counters.Page
	if page.Next, err = at.token(); err != nil {
		return counters.Page{}, err
	}
	page.Counters, err = s.read(ctx, keys[:size])
	return page, err
}

func (s *Store) matching(names []string, filter counters.Filter) []counters.Key {
	var keys []counters.Key
	for _, name := range names {
		if key, ok := s.keys.parseCounter(name); ok && filter.Matches(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// read returns the counters that are in use. It runs no script, so it works on a Redis that is full.
func (s *Store) read(ctx context.Context, keys []counters.Key) ([]counters.Usage, error) {
	pipe := s.client.Pipeline()
	clock := pipe.Time(ctx)
	values := make([]*redis.StringCmd, len(keys))
	for i := range keys {
		values[i] = pipe.Get(ctx, s.keys.counter(&keys[i]))
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	now, err := clock.Result()
	if err != nil {
		return nil, fmt.Errorf("read the time: %w", err)
	}
	if s.clock != nil {
		now = s.clock()
	}

	var usages []counters.Usage
	for i, key := range keys {
		value, err := values[i].Bytes()
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, fmt.Errorf("read a counter: %w", err)
		}
		if used, _ := spentAfter(value, now.Add(-key.Window).UnixMicro()); used > 0 {
			usages = append(usages, counters.Usage{Key: key, Used: used})
		}
	}
	return usages, nil
}

// spentAfter sums the entries of a log, as drawn in log.lua, that are later than a time.
func spentAfter(value []byte, micros int64) (used counters.Amount, readable bool) {
	const version, header, entry = 1, 17, 16
	if len(value) < header+entry || (len(value)-header)%entry != 0 || value[0] != version {
		return 0, false
	}
	for rest := value[header:]; len(rest) > 0 && readNumber(rest) > micros; rest = rest[entry:] {
		used += counters.Amount(readNumber(rest[8:]))
	}
	return used, true
}

// Reset implements counters.Store.
func (s *Store) Reset(ctx context.Context, keys []counters.Key) error {
	pipe := s.client.Pipeline()
	for i := range keys {
		pipe.Del(ctx, s.keys.counter(&keys[i]))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("delete counters: %w", err)
	}
	return nil
}
