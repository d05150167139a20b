package main

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// target makes call number i on a caller's connection. Any verdict but the expected one is an error.
type target func(ctx context.Context, caller, i int) error

// driver makes a load.
type driver struct {
	load
	target target
	// sent goes on from run to run, so that every grant gets its turn.
	sent atomic.Int64
}

func newDriver(p pool, c contender) *driver {
	if c.peer {
		return &driver{load: c.load, target: rateLimitTarget(p, c.load)}
	}
	return &driver{load: c.load, target: checkTarget(p, c.load)}
}

// sample is what one run of the driver saw.
type sample struct {
	elapsed   time.Duration
	decisions int
	latencies []time.Duration // one an RPC, sorted
}

var errStalled = errors.New("the server stopped answering")

// drive makes at least one call, and ends at the first error.
func (d *driver) drive(ctx context.Context, duration time.Duration) (sample, error) {
	end := time.Now().Add(duration)
	if d.rate == 0 {
		return d.run(ctx, duration, func(first bool) (time.Time, bool) {
			now := time.Now()
			return now, first || now.Before(end)
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrivals := make(chan time.Time)
	go pace(ctx, arrivals, d.rate, end)
	return d.run(ctx, duration, func(bool) (time.Time, bool) {
		due, ok := <-arrivals
		return due, ok
	})
}

// pace sends the times at which calls are due. Latency counts from then, so a server that falls behind
// cannot hide it. That includes a timer's lateness, of up to a millisecond.
func pace(ctx context.Context, arrivals chan<- time.Time, rate int, end time.Time) {
	defer close(arrivals)
	for due, now := time.Now(), (time.Time{}); now.Before(end); due = due.Add(time.Second / time.Duration(rate)) {
		time.Sleep(time.Until(due))
		select {
		case arrivals <- due:
			now = time.Now()
		case <-ctx.Done():
			return
		}
	}
}

func (d *driver) eachGrantOnce(ctx context.Context) error {
	var taken atomic.Int64
	_, err := d.run(ctx, time.Duration(d.grants)*time.Millisecond, func(bool) (time.Time, bool) {
		return time.Now(), taken.Add(1) <= int64(d.grants)
	})
	return err
}

// run has each caller make calls for as long as next says when one is due.
func (d *driver) run(ctx context.Context, expected time.Duration, next func(first bool) (time.Time, bool)) (sample, error) {
	// Not a deadline: gRPC would send that along with every call.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer time.AfterFunc(expected+time.Minute, func() { fail(errStalled) }).Stop()

	latencies, start := make([][]time.Duration, d.callers), time.Now()
	var callers sync.WaitGroup
	for caller := range d.callers {
		callers.Go(func() {
			ctx, cancel := context.WithCancel(ctx) // each call locks its parent
			defer cancel()
			for due, ok := next(true); ok; due, ok = next(false) {
				if err := d.target(ctx, caller, int(d.sent.Add(1))); err != nil {
					fail(err)
					return
				}
				latencies[caller] = append(latencies[caller], time.Since(due))
			}
		})
	}
	callers.Wait()
	s := sample{elapsed: time.Since(start), latencies: slices.Concat(latencies...)}
	slices.Sort(s.latencies)
	s.decisions = len(s.latencies) * max(d.batch, 1)
	return s, context.Cause(ctx)
}

// spareTheCores trades the driver's memory for CPU, which it shares with what it measures.
func spareTheCores() { debug.SetGCPercent(1600) }
