package redisstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

const (
	// Polling has none of a subscription's gaps: whatever was missed, the next look repairs.
	pollInterval = 200 * time.Millisecond
	// firstLookPatience bounds how long calls wait to learn the suspensions after a start.
	firstLookPatience = time.Second

	grantField = "g:"
)

// stopList is this process's copy of the suspensions. It stands while Redis is away.
type stopList struct {
	copy     atomic.Pointer[suspensions] // nil until the first look is over
	watching sync.Once
	looked   chan struct{}
	looking  sync.Mutex // so that an older copy never replaces a newer
}

type suspensions struct {
	revision string
	byGrant  map[string]counters.Suspension
	// Redis's clock said redisTime at localTime.
	redisTime, localTime time.Time
}

type storedSuspension struct {
	Reason string `json:"reason"`
	By     string `json:"by"`
}

// Suspended implements counters.Store. It answers from a copy that is at most a second old while Redis
// is up. Only in the first second of use may it wait.
func (s *Store) Suspended(ctx context.Context, grant string) (counters.Suspension, bool) {
	known := s.suspensions(ctx)
	if suspension, ok := known.byGrant[grant]; ok {
		return suspension.At(known.now(s.clock))
	}
	return counters.Suspension{}, false
}

// Suspensions implements counters.Store.
func (s *Store) Suspensions(ctx context.Context) (all []counters.Suspension) {
	known := s.suspensions(ctx)
	for _, grant := range slices.Sorted(maps.Keys(known.byGrant)) {
		if suspension, inForce := known.byGrant[grant].At(known.now(s.clock)); inForce {
			all = append(all, suspension)
		}
	}
	return all
}

func (known *suspensions) now(c clock) time.Time {
	if c != nil {
		return c()
	}
	return known.redisTime.Add(time.Since(known.localTime))
}

func (s *Store) suspensions(ctx context.Context) *suspensions {
	if known := s.stops.copy.Load(); known != nil {
		return known
	}
	s.watchSuspensions()
	_ = s.life.await(patience{ctx: ctx}, s.stops.looked)
	return cmp.Or(s.stops.copy.Load(), new(suspensions))
}

func (s *Store) watchSuspensions() {
	s.stops.watching.Do(func() {
		s.stops.looked = make(chan struct{})
		release := sync.OnceFunc(func() {
			s.stops.copy.CompareAndSwap(nil, new(suspensions))
			close(s.stops.looked)
		})
		time.AfterFunc(max(firstLookPatience, s.timeout), release)
		s.life.start(func() {
			for s.life.open.Err() == nil {
				s.lookAtSuspensions()
				release()
				select {
				case <-time.After(pollInterval):
				case <-s.life.open.Done():
				}
			}
		})
	})
}

// lookAtSuspensions keeps the old copy if it fails.
func (s *Store) lookAtSuspensions() {
	s.stops.looking.Lock()
	defer s.stops.looking.Unlock()
	ctx, cancel := context.WithTimeout(s.life.open, s.timeout)
	defer cancel()
	n, err := s.network(ctx)
	if err != nil {
		return
	}
	key := s.keys.suspensions()
	revision, err := n.client.HGet(ctx, key, "revision").Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		n.suspect(err)
		return
	}
	if revision == cmp.Or(s.stops.copy.Load(), new(suspensions)).revision {
		return
	}
	fields, err := n.client.HGetAll(ctx, key).Result()
	now, timeErr := n.timeAt(ctx, key, map[*redis.Client]time.Time{})
	if err != nil || timeErr != nil {
		return
	}
	fresh := &suspensions{fields["revision"], map[string]counters.Suspension{}, now, time.Now()}
	for field, value := range fields {
		if grant, ok := strings.CutPrefix(field, grantField); ok {
			fresh.byGrant[grant] = parseSuspension(grant, []byte(value))
		}
	}
	s.stops.copy.Store(fresh)
}

// parseSuspension reads what suspend.lua draws. A value in another format suspends without end.
func parseSuspension(grant string, value []byte) (s counters.Suspension) {
	const version, header = 1, 17
	var details storedSuspension
	if s.Grant = grant; len(value) < header || value[0] != version || json.Unmarshal(value[header:], &details) != nil {
		s.Reason = counters.ErrUnreadable.Error()
		return s
	}
	s.Reason, s.By = details.Reason, details.By
	s.Since, s.Duration = time.UnixMicro(readNumber(value[1:])).UTC(), time.Duration(readNumber(value[9:]))*time.Microsecond
	return s
}

// Suspend implements counters.Store.
func (s *Store) Suspend(ctx context.Context, r counters.SuspendRequest) (counters.Suspension, error) {
	if err := r.Validate(); err != nil {
		return counters.Suspension{}, err
	}
	micros := (r.Duration + time.Microsecond - 1).Microseconds() // never down to zero, which has no end
	since, _, err := s.changeSuspension(ctx, r.Grant, micros, encode(storedSuspension{r.Reason, r.By}))
	return counters.Suspension{SuspendRequest: r, Since: since, Remaining: r.Duration}, err
}

// Resume implements counters.Store.
func (s *Store) Resume(ctx context.Context, grant string) (bool, error) {
	_, was, err := s.changeSuspension(ctx, grant, -1, nil)
	return was, err
}

func (s *Store) changeSuspension(ctx context.Context, grant string, micros int64, details []byte) (now time.Time, was bool, _ error) {
	n, err := s.network(ctx)
	if err != nil {
		return now, false, err
	}
	s.watchSuspensions()
	input := binary.LittleEndian.AppendUint32(appendNumbers(s.clock.newInput(), micros), uint32(len(grantField+grant)))
	input = slices.Concat(input, []byte(grantField+grant), details)
	reply, err := detached(ctx, n, func(ctx context.Context) ([]int64, error) {
		defer s.lookAtSuspensions() // so that this replica obeys at once
		return suspendScript.run(ctx, n.client, []string{s.keys.suspensions()}, input).Int64Slice()
	})
	if err != nil || len(reply) != 2 {
		return now, false, cmp.Or(err, errBadReply)
	}
	return time.UnixMicro(reply[0]).UTC(), reply[1] == 1, nil
}
