package batch

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/keys"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

const (
	// QueueSize is how many calls may wait for a node.
	QueueSize = 16384
	// A flush holds Redis for a few milliseconds at most, and stays below what Lua can unpack.
	maxFlushCalls = 256
	maxFlushOps   = 1024
	// A full queue behind a flush this old means an outage rather than too many callers.
	stalledAfter = 100 * time.Millisecond
)

// ErrStalled is the answer to a call that finds no room while Redis is silent.
var ErrStalled = errors.New("no answer from Redis, and the queue for it is full")

// node is the queue for one primary. One flush is in flight at a time, and the calls that arrive
// meanwhile go together in the next. The scheduler's lock guards it.
type node struct {
	client     *redis.Client
	queue      []*Task
	flushing   bool
	sentAt     time.Time
	answeredAt atomic.Pointer[time.Time]
}

func (s *Scheduler) enqueue(client *redis.Client, t *Task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[client.Options().Addr]
	if n == nil {
		n = new(node)
		s.nodes[client.Options().Addr] = n
	}
	switch {
	case s.open.Err() != nil:
		return ErrClosed
	case len(n.queue) >= QueueSize && time.Since(n.sentAt) > stalledAfter:
		return ErrStalled
	case len(n.queue) >= QueueSize:
		return counters.ErrOverloaded
	}
	t.node, n.client, n.queue = n, client, append(n.queue, t)
	if !n.flushing {
		n.flushing = true
		s.running.Go(func() { s.drain(n) })
	}
	return nil
}

// busySince reports whether Redis was still answering late in a wait that began at a time.
func (n *node) busySince(start time.Time) bool {
	answeredAt := n.answeredAt.Load()
	return answeredAt != nil && time.Since(*answeredAt) < time.Since(start)/2
}

func (s *Scheduler) drain(n *node) {
	for {
		client, tasks := s.take(n)
		if len(tasks) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		if s.send(ctx, client, s.group(tasks)) {
			n.answeredAt.Store(new(time.Now()))
		}
		cancel()
		runtime.Gosched() // for the calls that are ready to join the next flush
	}
}

// take returns the next flush, leaving out the calls that nobody waits for any more.
func (s *Scheduler) take(n *node) (*redis.Client, []*Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n.sentAt = time.Now()
	tasks := make([]*Task, 0, min(len(n.queue), maxFlushCalls))
	for ops := 0; len(n.queue) > 0 && len(tasks) < maxFlushCalls && ops < maxFlushOps; {
		t := n.queue[0]
		n.queue[0], n.queue = nil, n.queue[1:]
		if !t.caller.hasLeft(n.sentAt) {
			tasks, ops = append(tasks, t), ops+t.Size()
		}
	}
	n.flushing = len(tasks) > 0
	return n.client, tasks
}

// group is the tasks that share a run of the script.
type group struct {
	batch *scripts.Batch
	tasks []*Task
}

func newGroup(first *Task) *group {
	g := &group{batch: scripts.NewBatch()}
	g.add(first)
	return g
}

func (g *group) add(t *Task) {
	g.batch.Add(&t.Call)
	g.tasks = append(g.tasks, t)
}

func (s *Scheduler) group(tasks []*Task) (groups []*group) {
	type kind struct {
		slot   keys.Slot
		urgent bool
	}
	byKind := map[kind]*group{}
	for _, t := range tasks {
		k := kind{urgent: t.Urgent}
		if s.Redis.Sharded() {
			k.slot = t.Slot()
		}
		if g := byKind[k]; g != nil {
			g.add(t)
		} else {
			byKind[k] = newGroup(t)
			groups = append(groups, byKind[k])
		}
	}
	return groups
}

// send runs the groups and finishes their tasks. It reports whether Redis answered.
func (s *Scheduler) send(ctx context.Context, client redis.UniversalClient, groups []*group) (answered bool) {
	for withSource := false; len(groups) > 0; withSource = true {
		runs := make([]scripts.Run, len(groups))
		for i, g := range groups {
			runs[i] = g.batch.Run(ctx, s.clock, withSource)
		}
		process(ctx, client, runs)
		var forgotten []*group
		for i, g := range groups {
			if runs[i].Forgotten() && !withSource {
				forgotten = append(forgotten, g)
				continue
			}
			answered = answered || runs[i].Err() == nil
			s.Redis.Suspect(runs[i].Err())
			g.batch.Finish(runs[i], func(call int, reply scripts.Reply, err error) { g.tasks[call].finish(reply, err) })
		}
		groups = forgotten
	}
	return answered
}

// process leaves each run with its own reply or error.
func process(ctx context.Context, client redis.UniversalClient, runs []scripts.Run) {
	if len(runs) == 1 {
		_ = client.Process(ctx, runs[0])
		return
	}
	pipe := client.Pipeline()
	for _, run := range runs {
		_ = pipe.Process(ctx, run)
	}
	_, _ = pipe.Exec(ctx)
}
