package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	queueSize = 8192
	// A batch holds Redis for a few milliseconds at most, and stays below what Lua can unpack.
	maxBatchJobs = 256
	maxBatchKeys = 1024
)

var (
	errQueueFull = errors.New("too many calls are waiting for Redis")
	errClosed    = errors.New("the store is closed")
)

// lane is the group commit: one script is in flight at a time, and the calls that arrive meanwhile
// go together in the next. There is no timer, so a lone call waits for nothing.
type lane struct {
	client  *redis.Client
	clock   clock
	timeout time.Duration
	queue   chan *job
	closed  <-chan struct{}
}

// do queues the job and waits until it is done or its context ends.
func (l *lane) do(j *job) error {
	select {
	case l.queue <- j:
	default:
		return errQueueFull
	}
	select {
	case <-j.done:
		return j.err
	case <-j.ctx.Done():
		return fmt.Errorf("no answer from Redis in time: %w", j.ctx.Err())
	case <-l.closed:
		return errClosed
	}
}

func (l *lane) run() {
	for {
		select {
		case first := <-l.queue:
			if b := l.gather(first); len(b.jobs) > 0 {
				l.send(b)
			}
		case <-l.closed:
			return
		}
	}
}

// gather takes what is queued, leaving out the calls that nobody waits for any more.
func (l *lane) gather(j *job) *batch {
	b := newBatch(l.clock)
	for {
		if j.ctx.Err() == nil {
			b.add(j)
		}
		if len(b.jobs) == maxBatchJobs || len(b.keys) >= maxBatchKeys {
			return b
		}
		select {
		case j = <-l.queue:
		default:
			return b
		}
	}
}

// send has a deadline of its own: a caller's would cost its neighbours their answers, and the
// connection too.
func (l *lane) send(b *batch) {
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	b.finish(chargeScript.run(ctx, l.client, b.keys, b.input))
}
