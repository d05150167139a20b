// Package budget bounds the memory of the messages that a process has in flight, and each grant's share of
// the heavy work. Small messages take nothing from either, so they never wait for large ones.
package budget

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Small is the size up to which a message is read without a lease.
	Small = 32 << 10
	// MaxMessage is far above the limit on arguments, even when they are escaped, so that oversize
	// ones get the denial that names their own limit.
	MaxMessage = 64 << 20

	// Messages above maxLarge are seldom valid calls, and queue apart so as not to hold up those that are.
	maxLarge  = 8 << 20
	largeRoom = 32 << 20
	// minLease covers what a message grows to once decoded, and keeps few of them runnable at once.
	minLease = 512 << 10

	// Each message that waits costs what its transport has buffered.
	maxWaitingLarge, maxWaitingHuge = 768, 64

	maxWait = 10 * time.Second
)

// The refusals, worded to follow "because".
var (
	ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)
	ErrBusy     = fmt.Errorf("other large requests fill the limit of %d MiB in flight", (largeRoom+MaxMessage)>>20)
	ErrSlow     = fmt.Errorf("it arrived slower than the limit of %d MiB a second", minRate>>20)
	ErrShare    = fmt.Errorf("the grant's large calls under way fill its limit of %d MiB", maxHeld>>20)
)

// Transient reports whether a message was refused for now, and may pass if it is sent again.
func Transient(err error) bool {
	return errors.Is(err, ErrBusy) || errors.Is(err, ErrSlow) || errors.Is(err, ErrShare)
}

// Budget is the room for messages in flight. A process has one.
type Budget struct {
	large, huge pool
	senders     Shares
}

// New returns a budget with all of its room free.
func New() *Budget {
	return &Budget{
		large: pool{room: semaphore.NewWeighted(largeRoom), maxWaiting: maxWaitingLarge},
		huge:  pool{room: semaphore.NewWeighted(MaxMessage), maxWaiting: maxWaitingHuge},
	}
}

// pool gives out room in the order of arrival.
type pool struct {
	room       *semaphore.Weighted
	maxWaiting int32
	waiting    atomic.Int32
	refused    atomic.Int32 // ever, so that a slow sender can tell that it is in the way
}

func (p *pool) take(ctx context.Context, size int64) (Lease, error) {
	if p.room.TryAcquire(size) {
		return Lease{p, size}, nil
	}
	defer p.waiting.Add(-1)
	if p.waiting.Add(1) > p.maxWaiting || wait(ctx, p.room, size) != nil {
		return Lease{}, ErrBusy
	}
	return Lease{p, size}, nil
}

func wait(ctx context.Context, room *semaphore.Weighted, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return room.Acquire(ctx, size)
}

// Lease is the room that one message holds. The zero value holds none.
type Lease struct {
	pool *pool
	size int64
}

// Release gives the room back. Call it once, when the message and all that was made from it are done with.
func (l Lease) Release() {
	switch {
	case l.size > maxLarge:
		// Left to its own pace, the collector would let several such messages pile up as garbage.
		go func() {
			runtime.GC()
			l.pool.room.Release(l.size)
		}()
	case l.size > 0:
		l.pool.room.Release(l.size)
	}
}

// shrink gives back what a message of unknown size turned out not to need.
func (l *Lease) shrink(size int64) {
	if size = max(size, minLease); size < l.size {
		l.pool.room.Release(l.size - size)
		l.size = size
	}
}
