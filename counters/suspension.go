package counters

import (
	"errors"
	"fmt"
	"time"
)

// MaxSuspendedPatterns is small, since every call is tried against each.
const MaxSuspendedPatterns = 100

// ErrTooManyPatterns refuses to suspend one more than MaxSuspendedPatterns.
var ErrTooManyPatterns = fmt.Errorf("the limit of %d suspended patterns is reached; resume one first", MaxSuspendedPatterns)

// SuspendRequest stops every call of a grant, or of all that match a pattern. It replaces an earlier
// suspension of the same grant or pattern.
type SuspendRequest struct {
	Grant      string
	Reason, By string
	// Duration is zero for a suspension that lasts until the grant is resumed.
	Duration time.Duration
	// GrantPattern stands in place of Grant. In it, * matches any text and \* is a star.
	GrantPattern string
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
	if (r.Grant == "") == (r.GrantPattern == "") || r.Duration < 0 || r.Duration > MaxWindow {
		return errors.New("a suspension needs either a grant or a pattern, and a duration of at most 366 days or none")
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
