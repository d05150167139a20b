package redisstore

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// patience is how long a caller waits: until its context ends or, if one is set, until a deadline.
type patience struct {
	ctx      context.Context
	deadline time.Time
}

func (p patience) isOver(now time.Time) bool {
	return p.ctx.Err() != nil || !p.deadline.IsZero() && !now.Before(p.deadline)
}

// context is for the less common paths, since it costs as much as the rest of a charge.
func (p patience) context() (context.Context, context.CancelFunc) {
	if p.deadline.IsZero() {
		return p.ctx, func() {}
	}
	return context.WithDeadline(p.ctx, p.deadline)
}

var timers = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

// await waits until done is closed, unless the caller or the store gives up first.
func (l *lifetime) await(p patience, done <-chan struct{}) error {
	select {
	case <-done: // an answer that has come counts, even if the wait for a neighbour's used up the time
		return nil
	default:
	}
	var late <-chan time.Time
	if !p.deadline.IsZero() {
		timer, _ := timers.Get().(*time.Timer)
		defer timers.Put(timer)
		defer timer.Stop()
		timer.Reset(time.Until(p.deadline))
		late = timer.C
	}
	cause := context.DeadlineExceeded
	select {
	case <-done:
		return nil
	case <-l.open.Done():
		return errClosed
	case <-p.ctx.Done():
		cause = p.ctx.Err()
	case <-late:
	}
	return fmt.Errorf("no answer from Redis in time: %w", cause)
}
