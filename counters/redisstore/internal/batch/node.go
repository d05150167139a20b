package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

// A flush holds Redis for a few milliseconds at most, so that a flood through one replica cannot look like
// silence to another. It also stays below what Lua can unpack.
const (
	maxFlushCalls  = 256
	maxFlushWeight = 1024
)

// A flush that is this late starts a probe, so that an outage is known by the time that its calls give up.
const lateAfter = 20 * time.Millisecond

// node is the queue for one primary. One flush is in flight at a time, and the calls that arrive
// meanwhile go together in the next. The scheduler's lock guards it.
type node struct {
	client, spare *redis.Client
	prober        Prober
	queue         queue
	flushing      bool

	answeredAt time.Time
	roundTrip  time.Duration // the shortest seen
}

func (s *Scheduler) enqueue(client *redis.Client, t *Task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return ErrClosed
	}
	n := s.nodes[client.Options().Addr]
	if n == nil {
		n = &node{spare: conn.Spare(client), queue: queue{flows: map[string]*flow{}}}
		s.nodes[client.Options().Addr] = n
	}
	t.node, n.client = n, client
	if shed := n.queue.push(t); shed != nil {
		shed.finish(scripts.Reply{}, counters.ErrOverloaded)
	}
	if !n.flushing {
		n.flushing = true
		s.running.Go(func() { s.drain(n) })
	}
	return nil
}

func (s *Scheduler) drain(n *node) {
	for {
		client, tasks, roundTrip := s.take(n)
		if len(tasks) == 0 {
			return
		}
		start := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		late := time.AfterFunc(lateAfter+2*roundTrip, func() { s.probe(n, roundTrip) })
		answered := s.send(ctx, client, s.group(tasks))
		late.Stop()
		cancel()
		if answered {
			s.noteAnswer(n, start)
		}
		runtime.Gosched() // for the calls that are ready to join the next flush
	}
}

// take returns the next flush, leaving out the calls that nobody waits for any more.
func (s *Scheduler) take(n *node) (*redis.Client, []*Task, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, tasks := time.Now(), make([]*Task, 0, min(n.queue.size, maxFlushCalls))
	for weight := 0; n.queue.size > 0 && len(tasks) < maxFlushCalls && weight < maxFlushWeight; {
		t := n.queue.pop()
		if t.caller.HasLeft(now) {
			t.finish(scripts.Reply{}, noAnswer(t.caller.cause()))
		} else {
			t.sent = true
			tasks, weight = append(tasks, t), weight+t.Weight()
		}
	}
	n.flushing = len(tasks) > 0
	return n.client, tasks, n.roundTrip
}

func (s *Scheduler) noteAnswer(n *node, sentAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n.answeredAt = time.Now()
	if took := n.answeredAt.Sub(sentAt); n.roundTrip == 0 || took < n.roundTrip {
		n.roundTrip = took
	}
}

// probe allows for the round trips of a new connection.
func (s *Scheduler) probe(n *node, roundTrip time.Duration) *Probe {
	return n.prober.Start(Silence+4*roundTrip, func() error { return n.spare.Ping(s.open).Err() })
}

// diagnose tells an outage from every other failure. A call's own timeout proves nothing.
func (s *Scheduler) diagnose(t *Task, err error) error {
	n := t.node
	if conn.Down(err) {
		return outage(err)
	} else if n == nil || conn.Answered(err) || t.caller.Context.Err() != nil {
		return conn.Explain(err)
	}
	lastAnswer := func() (time.Time, time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return n.answeredAt, n.roundTrip
	}
	// A broken connection casts doubt on any earlier answer, and otherwise a recent one is proof enough.
	if answeredAt, roundTrip := lastAnswer(); conn.Dropped(err) || time.Since(answeredAt) > lateAfter {
		blamed := s.probe(n, roundTrip).blame(t.caller, err)
		if latest, _ := lastAnswer(); errors.Is(blamed, counters.ErrOutage) && latest.Equal(answeredAt) {
			return blamed
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", counters.ErrOverloaded, err)
	}
	return err
}
