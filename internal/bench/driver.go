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

// target sends a scenario's calls in one protocol.
type target interface {
	// send makes the scenario's call number i on a caller's connection. Only an allowed call is no error.
	send(ctx context.Context, caller, i int) error
}

// driver is a closed loop: each caller sends its next call when the last one is answered.
type driver struct {
	target  target
	callers int
	calls   int
	// sent goes on from run to run, so that every call of the scenario gets its turn.
	sent atomic.Int64
}

// load is what one run of the driver saw.
type load struct {
	elapsed   time.Duration
	latencies []time.Duration // one a call, sorted
}

var errStalled = errors.New("the server stopped answering")

// drive makes at least one call a caller, and ends at the first error.
func (d *driver) drive(ctx context.Context, duration time.Duration) (load, error) {
	// Not a deadline: gRPC would send that along with every call.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer time.AfterFunc(duration+time.Minute, func() { fail(errStalled) }).Stop()

	latencies := make([][]time.Duration, d.callers)
	start := time.Now()
	var callers sync.WaitGroup
	for caller := range d.callers {
		callers.Go(func() {
			var err error
			if latencies[caller], err = d.loop(ctx, caller, start.Add(duration)); err != nil {
				fail(err)
			}
		})
	}
	callers.Wait()
	l := load{time.Since(start), slices.Concat(latencies...)}
	slices.Sort(l.latencies)
	return l, context.Cause(ctx)
}

func (d *driver) loop(ctx context.Context, caller int, end time.Time) ([]time.Duration, error) {
	var latencies []time.Duration
	for sentAt := time.Now(); ; {
		if err := d.target.send(ctx, caller, int(d.sent.Add(1)%int64(d.calls))); err != nil {
			return nil, err
		}
		now := time.Now()
		latencies = append(latencies, now.Sub(sentAt))
		if now.After(end) {
			return latencies, nil
		}
		sentAt = now
	}
}

// spareTheCores trades the driver's memory for CPU, which it shares with what it measures.
func spareTheCores() { debug.SetGCPercent(1600) }
