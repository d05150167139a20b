// Package batch schedules a store's work. Each node of Redis has a queue, and the calls that wait there
// go together in one script.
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

// MaxDetached bounds the work that runs beside the queues.
const MaxDetached = 1024

// ErrClosed is the answer to work that comes after Close.
var ErrClosed = errors.New("the store is closed")

// Scheduler sends work to one Redis.
type Scheduler struct {
	Redis   *conn.Redis
	clock   scripts.Clock
	timeout time.Duration // for one answer from Redis
	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	nodes    map[string]*node // by address
	detached int
}

// New returns a scheduler that owns the connections.
func New(redis *conn.Redis, clock scripts.Clock, hangTimeout time.Duration) *Scheduler {
	s := &Scheduler{Redis: redis, clock: clock, timeout: hangTimeout, nodes: map[string]*node{}}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Close fails the work that is still waiting.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	_ = s.Redis.Close()
	s.running.Wait()
}

// Load counts the calls that are queued and the work that is detached.
func (s *Scheduler) Load() (queued, detached int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		queued += len(n.queue)
	}
	return queued, s.detached
}

// Detach runs work on the store's own deadline, so that a caller who stops waiting neither leaves it
// half done nor costs a connection.
func Detach[T any](s *Scheduler, caller Caller, work func(context.Context) (T, error)) (T, error) {
	var none, result T
	var failure error
	done := make(chan struct{})
	err := s.spawn(func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(s.open, s.timeout)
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
	return result, failure
}

func (s *Scheduler) spawn(work func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return ErrClosed
	} else if s.detached >= MaxDetached {
		return counters.ErrOverloaded
	}
	s.detached++
	s.running.Go(func() {
		work()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.detached--
	})
	return nil
}
