package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
)

// A flush that is this late starts a probe, so that an outage is known by the time that its calls give up.
const lateAfter = 20 * time.Millisecond

// probe allows for the round trips of a new connection.
func (s *Scheduler) probe(n *node, roundTrip time.Duration) *Probe {
	return n.prober.Start(Silence+4*roundTrip, func() error { return n.spare.Ping(s.open).Err() })
}

// keepProbing leaves no gap after which a long silence would have to be proved again, on some caller's time.
func (s *Scheduler) keepProbing(ctx context.Context, n *node, roundTrip time.Duration) {
	for ctx.Err() == nil {
		s.probe(n, roundTrip)
		time.Sleep(lateAfter)
	}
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
		probe := s.probe(n, roundTrip)
		blamed := probe.blame(t.caller, err)
		// Any answer since the probe began shows that only its own connection is at fault.
		if latest, _ := lastAnswer(); errors.Is(blamed, counters.ErrOutage) && latest.Before(probe.startedAt) {
			return blamed
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", counters.ErrOverloaded, err)
	}
	return err
}
