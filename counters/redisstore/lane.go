package redisstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate/tollgate/counters"
)

const (
	queueSize = 16384
	// A flush holds Redis for a few milliseconds at most, and stays below what Lua can unpack.
	maxFlushJobs = 256
	maxFlushKeys = 1024
	// A full queue behind a flush this old means an outage rather than too many callers.
	stalledAfter = 100 * time.Millisecond
	idleAfter    = time.Minute
)

var errStalled = errors.New("no answer from Redis, and the queue for it is full")

// lane is the group commit for one node: one flush is in flight at a time, and the calls that arrive
// meanwhile go together in the next. Only in a crowd does a call wait for others.
type lane struct {
	net      *network
	client   *redis.Client
	queue    chan *job
	running  atomic.Bool
	sentAt   atomic.Pointer[time.Time] // of the flush in flight
	workedAt atomic.Pointer[time.Time] // of the last flush that Redis answered
}

func (l *lane) enqueue(j *job) error {
	select {
	case l.queue <- j:
	default:
		if sentAt := l.sentAt.Load(); sentAt != nil && time.Since(*sentAt) > stalledAfter {
			return errStalled
		}
		return counters.ErrOverloaded
	}
	if !l.running.Load() && l.running.CompareAndSwap(false, true) {
		l.net.start(l.run)
	}
	return nil
}

// busySince reports whether Redis was still answering late in a wait that began at a time.
func (l *lane) busySince(start time.Time) bool {
	workedAt := l.workedAt.Load()
	return workedAt != nil && time.Since(*workedAt) < time.Since(start)/2
}

// run ends when the lane is idle, so that nodes which left a cluster leave nothing behind.
func (l *lane) run() {
	idle := time.NewTicker(idleAfter)
	defer idle.Stop()
	crowd := crowd{queue: l.queue}
	for busy := true; ; {
		select {
		case first := <-l.queue:
			l.flush(l.gather(first, &crowd))
			busy = true
		case <-idle.C:
			if !busy && l.retire() {
				return
			}
			busy = false
		case <-l.net.open.Done():
			return
		}
	}
}

// retire reports whether no job depends on this goroutine any more.
func (l *lane) retire() bool {
	l.net.lanes.CompareAndDelete(l.client, l)
	l.running.Store(false)
	return len(l.queue) == 0 || !l.running.CompareAndSwap(false, true)
}

// gather takes what is queued, leaving out the calls that nobody waits for any more. A cluster needs
// a batch for each slot.
func (l *lane) gather(j *job, c *crowd) []*batch {
	var batches []*batch
	bySlot, now := map[string]*batch{}, time.Now()
	c.begin(now)
	for keys := 0; j != nil; j = c.next(keys >= maxFlushKeys) {
		if j.isOver(now) {
			continue
		}
		var slot string
		if l.net.cluster != nil {
			slot = ownerOf(j.firstKey())
		}
		b := bySlot[slot]
		if b == nil {
			b = newBatch()
			bySlot[slot], batches = b, append(batches, b)
		}
		b.add(j)
		keys += len(j.charges)
	}
	return batches
}

// flush has a deadline of its own: a caller's would cost its neighbours their answers, and the
// connection too.
func (l *lane) flush(batches []*batch) {
	if len(batches) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.net.timeout)
	defer cancel()
	l.sentAt.Store(new(time.Now()))
	defer l.sentAt.Store(nil)

	if unknown := l.send(ctx, batches, bySHA); len(unknown) > 0 {
		l.send(ctx, unknown, bySource)
	}
}

// send finishes the batches, except those that did not run because Redis has forgotten the script.
func (l *lane) send(ctx context.Context, batches []*batch, form scriptForm) (unknown []*batch) {
	cmds := make([]scriptCmd, len(batches))
	for i, b := range batches {
		cmds[i] = b.command(ctx, form, l.net.clock)
	}
	if len(cmds) == 1 {
		_ = l.client.Process(ctx, cmds[0]) // each command has its own error
	} else {
		pipe := l.client.Pipeline()
		for _, cmd := range cmds {
			_ = pipe.Process(ctx, cmd)
		}
		_, _ = pipe.Exec(ctx)
	}
	for i, b := range batches {
		reply, err := cmds[i].Int64Slice()
		if form == bySHA && redis.HasErrorPrefix(err, "NOSCRIPT") {
			unknown = append(unknown, b)
			continue
		}
		if l.net.suspect(err); err == nil && i == 0 {
			l.workedAt.Store(new(time.Now()))
		}
		b.finish(reply, err)
	}
	return unknown
}
