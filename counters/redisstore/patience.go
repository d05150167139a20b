package redisstore

import (
	"context"
	"fmt"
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

// await waits for done, unless the caller or the store gives up first.
func (l *lifetime) await(p patience, done <-chan struct{}) error {
	select {
	case <-done: // an answer that has come counts, even if the wait for a neighbour's used up the time
		return nil
	default:
	}
	ctx, cancel := p.context()
	defer cancel()
	select {
	case <-done:
		return nil
	case <-l.open.Done():
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("no answer from Redis in time: %w", ctx.Err())
	}
}

// momentLength is how long a wait may go without a look at its patience. Nearly all are shorter.
const momentLength = 10 * time.Millisecond

// moment is a timer that waits share, since one each would cost more than the rest of a charge.
type moment struct {
	began time.Time
	over  <-chan struct{}
}

// awaitBriefly reports whether done came within a moment. It does not wait if patience is shorter than that.
func (n *network) awaitBriefly(p patience, began time.Time, done <-chan struct{}) bool {
	m := n.moment.Load()
	if m == nil || began.Sub(m.began) > momentLength/2 {
		over := make(chan struct{})
		m = &moment{began, over}
		time.AfterFunc(time.Until(began.Add(momentLength)), func() { close(over) })
		n.moment.Store(m)
	}
	if end := m.began.Add(momentLength); !p.isOver(end) {
		if deadline, ok := p.ctx.Deadline(); !ok || deadline.After(end) {
			select {
			case <-done:
				return true
			case <-m.over:
			}
		}
	}
	return false
}
