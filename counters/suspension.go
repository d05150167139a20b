package counters

import (
	"errors"
	"time"
)

// SuspendRequest stops every call of a grant. It replaces an earlier suspension.
type SuspendRequest struct {
	Grant      string
	Reason, By string
	// Duration is zero for a suspension that lasts until the grant is resumed.
	Duration time.Duration
}

// Suspension is a suspension in force.
type Suspension struct {
	SuspendRequest
	Since time.Time
	// Remaining is zero if it has no end.
	Remaining time.Duration
}

// Validate reports why no store would accept the request.
func (r SuspendRequest) Validate() error {
	if r.Grant == "" || r.Duration < 0 || r.Duration > MaxWindow {
		return errors.New("a suspension needs a grant, and a duration of at most 366 days or none")
	}
	return nil
}

// At returns the suspension as it stands at a time, and whether it is still in force.
func (s Suspension) At(now time.Time) (Suspension, bool) {
	if s.Duration > 0 {
		s.Remaining = s.Since.Add(s.Duration).Sub(now)
	}
	return s, s.Duration == 0 || s.Remaining > 0
}
