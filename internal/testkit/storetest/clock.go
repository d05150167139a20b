package storetest

import (
	"sync/atomic"
	"time"
)

// start is fixed so that runs repeat exactly, and in the future because Redis expires keys by its
// own clock. It is on the edge of a minute, an hour and a day.
var start = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// Clock is a virtual clock that is safe for concurrent use. The zero value is ready to use.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the virtual time.
func (c *Clock) Now() time.Time { return start.Add(time.Duration(c.elapsed.Load())) }

// Advance moves the clock; backwards if d is negative.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }
