package redisstore

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters/redisstore/internal/batch"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

const (
	// Polling has none of a subscription's gaps: whatever was missed, the next poll repairs.
	pollInterval = 200 * time.Millisecond
	// firstPollTimeout bounds how long calls wait for the table after a start.
	firstPollTimeout = time.Second
)

// controlTable is this process's copy of the operators' overrides. It stands while Redis is away.
type controlTable struct {
	copy     atomic.Pointer[controls] // nil until the first poll is over
	watching sync.Once
	polled   chan struct{}
	polling  sync.Mutex // so that an older copy never replaces a newer
}

// controlKind starts the fields of one kind of entry.
type controlKind string

func (k controlKind) field(name string) string { return string(k) + ":" + name }

type controls struct {
	revision string
	entries  map[controlKind]map[string]scripts.Control
	// Redis's clock said redisTime at localTime.
	redisTime, localTime time.Time
	confirmedAt          time.Time
}

// ControlsAge is how long ago Redis last confirmed this process's copy of the suspensions. It is false
// if Redis never has.
func (s *Store) ControlsAge() (time.Duration, bool) {
	confirmedAt := cmp.Or(s.controls.copy.Load(), new(controls)).confirmedAt
	return time.Since(confirmedAt), !confirmedAt.IsZero()
}

// now is Redis's time, as far as a copy of the table knows it.
func (s *Store) now(known *controls) time.Time {
	if s.clock != nil {
		return s.clock()
	}
	return known.redisTime.Add(time.Since(known.localTime))
}

// knownControls waits only in the first second of use.
func (s *Store) knownControls(ctx context.Context) *controls {
	if known := s.controls.copy.Load(); known != nil {
		return known
	}
	s.controls.watching.Do(s.watchControls)
	_ = batch.Caller{Context: ctx}.Wait(s.controls.polled)
	return cmp.Or(s.controls.copy.Load(), new(controls))
}

// changeControl returns once this replica obeys the change.
func (s *Store) changeControl(ctx context.Context, change *scripts.Command) (int64, error) {
	s.controls.watching.Do(s.watchControls)
	if _, err := s.apply(ctx, change); err != nil {
		return 0, err
	}
	s.pollControls(ctx)
	return change.Number(), nil
}

func (s *Store) watchControls() {
	s.controls.polled = make(chan struct{})
	release := sync.OnceFunc(func() {
		s.controls.copy.CompareAndSwap(nil, new(controls))
		close(s.controls.polled)
	})
	time.AfterFunc(max(firstPollTimeout, s.timeout), release)
	go func() {
		defer release()
		for s.open.Err() == nil {
			s.pollControls(s.open)
			release()
			_ = batch.Caller{Context: s.open, Deadline: time.Now().Add(pollInterval)}.Wait(nil)
		}
	}()
}

// pollControls keeps the old copy if it fails.
func (s *Store) pollControls(ctx context.Context) {
	_, _ = detach(ctx, s, func(ctx context.Context, r *conn.Redis) (struct{}, error) {
		s.controls.polling.Lock()
		defer s.controls.polling.Unlock()
		fresh, err := s.readControls(ctx, r, *cmp.Or(s.controls.copy.Load(), new(controls)))
		if err == nil {
			fresh.confirmedAt = time.Now()
			s.controls.copy.Store(&fresh)
		}
		return struct{}{}, err
	})
}

func (s *Store) readControls(ctx context.Context, r *conn.Redis, old controls) (controls, error) {
	key := s.keys.Controls()
	revision, err := r.HGet(ctx, key, scripts.RevisionField).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return old, err
	} else if revision == old.revision {
		return old, nil
	}
	fields, err := r.HGetAll(ctx, key).Result()
	now, timeErr := s.timeAt(ctx, r, key, clocks{})
	fresh := controls{revision: fields[scripts.RevisionField], entries: map[controlKind]map[string]scripts.Control{}, redisTime: now, localTime: time.Now()}
	for field, value := range fields {
		kind, name, _ := strings.Cut(field, ":")
		if fresh.entries[controlKind(kind)] == nil {
			fresh.entries[controlKind(kind)] = map[string]scripts.Control{}
		}
		fresh.entries[controlKind(kind)][name] = scripts.ParseControl(value)
	}
	return fresh, cmp.Or(err, timeErr)
}
