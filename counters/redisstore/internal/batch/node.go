package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
)

const (
	// MaxInFlight is the most flushes that a distant node has in flight, each on a connection of its own.
	MaxInFlight = 24
	// Flushes leave this many to a round trip, or fewer if that would make them too small to be worth a script.
	flushesPerTrip = 16
	minGap         = time.Millisecond
	minSecondFlush = 48

	// A flush takes this many of a grant's single calls, or more where the network is the wait. Each answer wakes a
	// goroutine, and while the rest of a flood stays in the queue, it takes no CPU from other grants.
	maxPerGrant = 16

	measureEvery = 30 * time.Second
)

// node is the queue for one primary. The scheduler's lock guards it.
type node struct {
	client, spare *redis.Client
	prober        Prober
	queue         queue
	inFlight      []*flush // oldest first
	sending       bool     // whether a goroutine is on its way to take the next flush

	roundTrip              time.Duration // zero until it is known
	measuredAt, answeredAt time.Time
}

// node returns the queue for a primary. The caller holds the lock.
func (s *Scheduler) node(client *redis.Client) *node {
	n := s.nodes[client.Options().Addr]
	if n == nil {
		n = &node{spare: conn.Spare(client), queue: queue{flows: map[string]*flow{}}}
		s.nodes[client.Options().Addr] = n
	}
	n.client = client
	return n
}

// due says how soon another flush may leave, unless it must wait for one to land.
func (n *node) due(maxInFlight int) (wait time.Duration, ok bool) {
	if len(n.inFlight) == 0 || len(n.inFlight) >= maxInFlight {
		return 0, len(n.inFlight) == 0
	}
	first, last := n.inFlight[0], n.inFlight[len(n.inFlight)-1]
	if n.roundTrip < minGap {
		// Redis is near. A large second flush keeps it at work while the first one's answers go out.
		return 0, first == last && n.queue.size >= max(len(last.tasks), minSecondFlush)
	}
	// Others join the first only while the network is the wait. Once that one is overdue, Redis is, and more would
	// only queue there, out of turn.
	wait = max(time.Until(last.sentAt.Add(gap(n.roundTrip))), 0)
	return wait, time.Since(first.sentAt)+wait < n.roundTrip*3/2
}

func gap(roundTrip time.Duration) time.Duration { return max(roundTrip/flushesPerTrip, minGap) }

// ready reports whether a task may leave. Flushes can overtake each other, so a sequence is in one at a time.
func (n *node) ready(t *Task, taken int) bool {
	if t.caller.Sequence == nil {
		return t.caller.Grant == "" || taken < maxPerGrant*max(1, len(n.inFlight))
	}
	return !slices.ContainsFunc(n.inFlight, func(f *flush) bool { return f.sequences[t.caller.Sequence] })
}

// prepare measures every node before its first call.
func (s *Scheduler) prepare() {
	ctx, cancel := context.WithTimeout(s.open, s.timeout)
	defer cancel()
	clients, _ := s.Redis.Nodes(ctx) // one that is missed is measured when it is used
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, client := range clients {
		if s.open.Err() == nil {
			s.measure(s.node(client), time.Now())
		}
	}
}

// measure learns a node's round trip now and then, from pings, since a flush's time includes Redis's. For a distant
// node it also opens connections and loads the scripts, which would cost calls several round trips. The caller holds the lock.
func (s *Scheduler) measure(n *node, now time.Time) {
	if now.Sub(n.measuredAt) < measureEvery || s.maxInFlight == 1 {
		return
	}
	n.measuredAt = now
	client := n.client
	s.running.Go(func() {
		var trips [3]time.Duration
		for i := range trips {
			start := time.Now()
			if !conn.Answered(n.spare.Ping(s.open).Err()) {
				return
			}
			trips[i] = time.Since(start)
		}
		shortest := slices.Min(trips[:])
		s.mu.Lock()
		wasNear := n.roundTrip < minGap
		n.roundTrip = shortest
		s.mu.Unlock()
		if wasNear && shortest >= minGap {
			var opening sync.WaitGroup
			for range shortest * 3 / 2 / gap(shortest) {
				opening.Go(func() { client.Ping(s.open) })
			}
			scripts.Load(s.open, client)
			opening.Wait()
		}
	})
}
