package redisstore

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
)

const (
	scanCount = 1000
	// maxScans bounds the work for one page when few keys match.
	maxScans = 500
)

// position is where a listing goes on. SCAN cannot stop at an exact count, so it carries the few
// keys that did not fit on the last page.
type position struct {
	Node    string   `json:"n,omitempty"` // the first primary whose address is not below this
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

func (p position) token() string {
	if p.Done && len(p.Pending) == 0 {
		return ""
	}
	text, _ := json.Marshal(p) // a plain struct cannot fail
	return base64.RawURLEncoding.EncodeToString(text)
}

// List implements counters.Store. Like SCAN, it may repeat a counter while Redis resizes its tables.
func (s *Store) List(ctx context.Context, filter counters.Filter, cursor string, size int) (counters.Page, error) {
	at, err := parsePosition(cursor)
	if err != nil {
		return counters.Page{}, err
	}
	size = max(size, 1)
	keys, err := s.scan(ctx, filter, &at, size)
	if err != nil {
		return counters.Page{}, fmt.Errorf("scan: %w", err)
	}

	size, at.Pending = min(size, len(keys)), nil
	for _, key := range keys[size:] {
		at.Pending = append(at.Pending, s.keys.Counter(&key))
	}
	usages, err := s.Read(ctx, keys[:size])
	return counters.Page{Counters: usages, Next: at.token()}, err
}

// scan finds about size keys from a position, and advances it.
func (s *Store) scan(ctx context.Context, filter counters.Filter, at *position, size int) ([]counters.Key, error) {
	var sharded atomic.Bool
	nodes, err := detach(ctx, s, func(ctx context.Context, r *conn.Redis) ([]*redis.Client, error) {
		sharded.Store(r.Sharded())
		return s.nodesFor(ctx, r, filter)
	})
	if err != nil {
		return nil, err
	}
	if !sharded.Load() {
		at.Node = nodes[0].Options().Addr // the replica that gave the last page may know it by another name
	}
	nodes = slices.DeleteFunc(nodes, func(node *redis.Client) bool { return node.Options().Addr < at.Node })
	keys, count := s.matching(at.Pending, filter), scanCount
	for scans := 0; len(keys) < size && !at.Done && len(nodes) > 0 && scans < maxScans; scans++ {
		if addr := nodes[0].Options().Addr; addr != at.Node {
			at.Node, at.Cursor = addr, 0
		}
		node, cursor, step := nodes[0], at.Cursor, int64(count)
		reply, err := detach(ctx, s, func(ctx context.Context, _ *conn.Redis) (*redis.ScanCmd, error) {
			cmd := node.Scan(ctx, cursor, s.keys.Pattern(filter), step)
			return cmd, cmd.Err()
		})
		if err != nil {
			return nil, err
		}
		names, next := reply.Val()
		found, room := s.matching(names, filter), size-len(keys)
		if len(found) > room && count > 1 {
			count = max(1, count*room/len(found)/2) // the same stretch again, in smaller steps
			continue
		}
		keys, at.Cursor = append(keys, found...), next
		if next == 0 {
			nodes, at.Node = nodes[1:], at.Node+"\x00"
		}
	}
	at.Done = at.Done || len(nodes) == 0
	return keys, nil
}

// nodesFor returns the primaries that may hold the filter's counters.
func (s *Store) nodesFor(ctx context.Context, r *conn.Redis, filter counters.Filter) ([]*redis.Client, error) {
	if filter.Grant == "" || !r.Sharded() {
		return r.Nodes(ctx)
	}
	unused := s.keys.Counter(&counters.Key{Grant: filter.Grant})
	node, err := r.NodeFor(ctx, unused)
	if err != nil {
		return nil, err
	}
	// SCAN is never redirected, so only a missing key shows that the slot has moved or is moving.
	err = node.Exists(ctx, unused).Err()
	if conn.Redirected(err) {
		return r.Nodes(ctx)
	}
	return []*redis.Client{node}, err
}

func (s *Store) matching(names []string, filter counters.Filter) []counters.Key {
	var keys []counters.Key
	for _, name := range names {
		if key, ok := s.keys.ParseCounter(name); ok && filter.Matches(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
