// Package batch schedules a store's work. Each node of Redis has a queue that takes grants in turn, and the
// calls that wait there go together in one script.
package batch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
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
