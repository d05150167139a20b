package batch

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/conn"
)

const (
	// Silence is how long a probe of a nearby Redis must go unanswered to show an outage.
	Silence = 100 * time.Millisecond
	// Silence is counted in naps rather than by the clock. Each gives the probe a turn to read its answer, so a
	// replica that is itself starved or stopped does not blame Redis.
	nap = 10 * time.Millisecond
	// After a failure, callers get it at once for this long, rather than a dial each.
	retryPause = 100 * time.Millisecond
)

// Prober keeps at most one probe of Redis under way, on a connection that no call uses.
type Prober struct {
	mu        sync.Mutex
	current   *Probe
	lastQuiet time.Time // when a probe last ended in silence
}

// Probe is a question to Redis.
type Probe struct {
	startedAt     time.Time
	ended, judged chan struct{}
	err           error
	silent        atomic.Bool
}

// Start returns the probe under way, or starts one.
func (p *Prober) Start(silence time.Duration, ask func() error) *Probe {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		return p.current
	}
	if time.Since(p.lastQuiet) < Silence {
		silence = 0 // the same silence goes on
	}
	probe := &Probe{startedAt: time.Now(), ended: make(chan struct{}), judged: make(chan struct{})}
	p.current = probe
	go probe.judge(silence)
	go func() {
		probe.err = ask()
		close(probe.ended)
		if probe.err != nil {
			time.Sleep(retryPause)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.current = nil
		if probe.silent.Load() && conn.TimedOut(probe.err) {
			p.lastQuiet = time.Now()
		}
	}()
	return probe
}

func (p *Probe) judge(silence time.Duration) {
	defer close(p.judged)
	for range silence / nap {
		select {
		case <-p.ended:
			return
		case <-time.After(nap):
		}
	}
	p.silent.Store(true)
}

// Wait returns the probe's own error, or the caller's if it gives up first. Either may be an outage.
func (p *Probe) Wait(caller Caller) error {
	err := caller.Wait(p.ended)
	if err == nil {
		err = p.err
	}
	return p.blame(caller, err)
}

// blame marks an error as an outage if the probe meets one. That can take the caller past its deadline, but only
// in the first moments of a silence.
func (p *Probe) blame(caller Caller, err error) error {
	if err == nil || (Caller{Context: caller.Context}).Wait(p.judged) != nil {
		return err
	}
	down := p.silent.Load()
	select {
	case <-p.ended:
		down = conn.Down(p.err) || conn.Dropped(p.err) || down && conn.TimedOut(p.err)
	default:
	}
	if down {
		return outage(err)
	}
	return err
}

func outage(err error) error { return fmt.Errorf("%w: %w", counters.ErrOutage, err) }
