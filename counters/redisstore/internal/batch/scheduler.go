// Package batch schedules a store's work. Each node of Redis has a queue that takes grants in turn, and the
// calls that wait there go together in one script.
package batch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// The bounds of the work that runs beside the queues. Operators count as one grant, and the total does not stop them.
const (
	MaxDetached      = 2048 // for each grant
	maxDetachedInAll = 4 * MaxDetached
)

// ErrClosed is the answer to work that comes after Close.
var ErrClosed = errors.New("the store is closed")

// Scheduler sends work to one Redis.
type Scheduler struct {
	Redis       *conn.Redis
	clock       scripts.Clock
	timeout     time.Duration // for one answer from Redis
	maxInFlight int
	open        context.Context
	close       context.CancelFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	nodes    map[string]*node // by address
	detached map[string]int   // by grant
	total    int
}

// New returns a scheduler that owns the connections.
func New(redis *conn.Redis, clock scripts.Clock, hangTimeout time.Duration, maxInFlight int) *Scheduler {
	s := &Scheduler{Redis: redis, clock: clock, timeout: hangTimeout, maxInFlight: maxInFlight, nodes: map[string]*node{}, detached: map[string]int{}}
	s.open, s.close = context.WithCancel(context.Background())
	if maxInFlight > 1 {
		s.running.Go(s.prepare)
	}
	return s
}

// Close fails the work that is still waiting.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.close()
	for _, n := range s.nodes {
		_ = n.spare.Close()
	}
	s.mu.Unlock()
	_ = s.Redis.Close()
	s.running.Wait()
}

// Load counts the calls that are queued and the work that is detached.
func (s *Scheduler) Load() (queued, detached int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		queued += n.queue.size
	}
	return queued, s.total
}

// Detach runs work on the store's own deadline, so that a caller who stops waiting neither leaves it
// half done nor costs a connection.
func Detach[T any](s *Scheduler, caller Caller, work func(context.Context) (T, error)) (T, error) {
	var none, result T
	var failure error
	done := make(chan struct{})
	err := s.Go(caller.Grant, func(open context.Context) {
		defer close(done)
		ctx, cancel := context.WithTimeout(open, s.timeout)
		defer cancel()
		result, failure = work(ctx)
		s.Redis.Suspect(failure)
	})
	if err == nil {
		err = caller.Wait(done)
	}
	if err != nil {
		return none, err
	}
	return result, conn.Explain(failure)
}

// Go runs work beside the queues, under a context that ends when the store is closed.
func (s *Scheduler) Go(grant string, work func(context.Context)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return ErrClosed
	} else if s.detached[grant] >= MaxDetached || grant != "" && s.total >= maxDetachedInAll {
		return counters.ErrOverloaded
	}
	s.detached[grant]++
	s.total++
	s.running.Go(func() {
		work(s.open)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		s.detached[grant]--
		if s.detached[grant] == 0 {
			delete(s.detached, grant)
		}
	})
	return nil
}
