package counters

import (
	"errors"
	"time"
)

// BoostRequest raises the maximum of a grant's own counters of one name, and replaces their last boost.
type BoostRequest struct {
	Grant, Counter string
	// Add is zero to end the boost, which needs no Duration.
	Add      Amount
	Duration time.Duration
	By       string
}

// Boost is a boost in force.
type Boost struct {
	BoostRequest
	Since time.Time
}

// End is when the boost ends by itself.
func (b Boost) End() time.Time { return b.Since.Add(b.Duration) }

// Validate reports why no store would accept the request.
func (r BoostRequest) Validate() error {
	switch {
	case r.Grant == "" || r.Counter == "":
		return errors.New("a boost needs a grant and a counter")
	case r.Add < 0 || r.Add > MaxAmount:
		return errors.New("a boost adds from 0 to " + MaxAmount.String())
	case r.Add > 0 && (r.Duration <= 0 || r.Duration > MaxWindow):
		return errors.New("a boost needs a duration, of at most 366 days")
	default:
		return nil
	}
}

// Overrides is what operators have ordered for one grant.
type Overrides struct {
	// Suspension is the one that ends last, of the grant's own and those of the patterns that match it.
	Suspension *Suspension
	Boosts     []Boost
}

// Max returns a counter's maximum with its boost, if it is the grant's own and has one.
func (o Overrides) Max(key *Key, limit Amount) Amount {
	for _, b := range o.Boosts {
		if b.Counter == key.Name && b.Grant == key.Grant {
			return min(limit+b.Add, MaxAmount)
		}
	}
	return limit
}
