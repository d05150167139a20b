package batch

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// A flush holds Redis for a few milliseconds at most, so that a flood through one replica cannot look like
// silence to another. It also stays below what Lua can unpack.
const (
	maxFlushCalls  = 256
	maxFlushWeight = 1024
)

// flush is the calls that go to a node together: all that have gathered since the last one left.
type flush struct {
	client    *redis.Client
	tasks     []*Task
	sequences map[*Sequence]bool
	sentAt    time.Time
	roundTrip time.Duration
}

func (s *Scheduler) enqueue(client *redis.Client, t *Task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return ErrClosed
	}
	t.node = s.node(client)
	if shed := t.node.queue.push(t); shed != nil {
		shed.finish(scripts.Reply{}, counters.ErrOverloaded)
	}
	s.wake(t.node)
	return nil
}

// wake sees to it that what is queued will be sent, unless that must wait for a flush to land. The caller holds the lock.
func (s *Scheduler) wake(n *node) {
	if n.sending || n.queue.size == 0 {
		return
	}
	if wait, ok := n.due(s.maxInFlight); ok {
		n.sending = true
		s.running.Go(func() {
			time.Sleep(wait)
			s.drain(n)
		})
	}
}

func (s *Scheduler) drain(n *node) {
	for f := s.take(n); f != nil; f = s.take(n) {
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		late := time.AfterFunc(lateAfter+2*f.roundTrip, func() { s.keepProbing(ctx, n, f.roundTrip) })
		answered := s.send(ctx, f.client, s.group(f.tasks))
		late.Stop()
		cancel()
		if !s.land(n, f, answered) {
			return
		}
		runtime.Gosched() // for the calls that are ready to join the next flush
	}
}

// take returns the next flush if one may leave.
func (s *Scheduler) take(n *node) *flush {
	s.mu.Lock()
	defer s.mu.Unlock()
	n.sending = false
	if wait, ok := n.due(s.maxInFlight); wait > 0 || !ok || n.queue.size == 0 {
		s.wake(n)
		return nil
	}
	n.queue.flushes++
	f := &flush{client: n.client, tasks: make([]*Task, 0, min(n.queue.size, maxFlushCalls)), sentAt: time.Now(), roundTrip: n.roundTrip}
	for weight := 0; len(f.tasks) < maxFlushCalls && weight < maxFlushWeight; {
		t := n.queue.pop(f.sentAt, n.ready)
		if t == nil {
			break
		}
		f.add(t)
		weight += t.Weight()
	}
	if len(f.tasks) == 0 {
		return nil
	}
	n.inFlight = append(n.inFlight, f)
	s.wake(n)
	s.measure(n, f.sentAt)
	return f
}

func (f *flush) add(t *Task) {
	t.sent, f.tasks = true, append(f.tasks, t)
	if sequence := t.caller.Sequence; sequence != nil && f.sequences == nil {
		f.sequences = map[*Sequence]bool{sequence: true}
	} else if sequence != nil {
		f.sequences[sequence] = true
	}
}

// land ends a flush, and reports whether its goroutine should take the next.
func (s *Scheduler) land(n *node, f *flush, answered bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	n.inFlight = slices.DeleteFunc(n.inFlight, func(other *flush) bool { return other == f })
	if answered {
		n.answeredAt = time.Now()
		n.roundTrip = min(n.roundTrip, n.answeredAt.Sub(f.sentAt))
	}
	next := !n.sending
	n.sending = true
	return next
}
