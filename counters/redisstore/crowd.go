package redisstore

import (
	"runtime"
	"time"
)

const (
	// A lane is crowded while its flushes average this many calls.
	crowdedFrom = 12
	// Beyond this many calls, a script's fixed cost hardly counts.
	ampleJobs = 48
	maxLinger = time.Millisecond
	// A crowd is gone once no flush has begun for this long.
	crowdMemory = 20 * time.Millisecond
)

// crowd decides when a flush has enough calls. A script costs Redis as much as ten calls, and under load
// calls come in waves, so the first of a wave should not leave alone.
type crowd struct {
	queue <-chan *job
	usual float64 // a moving average of the calls in a flush

	began time.Time
	taken int // for the flush at hand, after its first
	late  <-chan time.Time
}

// begin starts a flush, whose first call has come.
func (c *crowd) begin(now time.Time) {
	if now.Sub(c.began) > crowdMemory {
		c.usual = 0
	}
	c.began, c.taken, c.late = now, 0, nil
}

// next returns another call for the flush at hand, or nil when that should leave.
func (c *crowd) next(full bool) *job {
	if !full && c.taken+1 < maxFlushJobs {
		if j := c.await(); j != nil {
			c.taken++
			return j
		}
	}
	c.usual += (float64(min(c.taken+1, ampleJobs)) - c.usual) / 8
	return nil
}

func (c *crowd) await() *job {
	if len(c.queue) == 0 && c.usual >= 2 {
		runtime.Gosched() // for the calls that are ready to run
	}
	select {
	case j := <-c.queue:
		return j
	default:
	}
	if c.usual < crowdedFrom || float64(c.taken+1) >= c.usual*7/8 {
		return nil
	}
	if c.late == nil {
		c.late = time.After(maxLinger)
	}
	select {
	case j := <-c.queue:
		return j
	case <-c.late:
		c.usual = (c.usual + float64(c.taken+1)) / 2 // the crowd is thinning
		return nil
	}
}
