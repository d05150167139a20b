package main

import (
	"slices"
	"time"
)

type outcome string

const (
	allowed    outcome = "allowed"
	replayed   outcome = "replayed"
	limited    outcome = "limited"
	unknown    outcome = "unknown"    // STORE_UNAVAILABLE, or no answer: it may have been charged
	uncounted  outcome = "uncounted"  // it passed unchecked, which only an outage under `allow` excuses
	unexpected outcome = "unexpected" // nothing in the run should cause it
)

// try is one Check. Times are on the driver's clock, from the start of the load.
type try struct {
	sent, received time.Duration
	outcome        outcome
}

func (t try) passed() bool { return t.outcome == allowed || t.outcome == replayed }

type refundState int

const (
	kept refundState = iota
	refundUnknown
	refunded
)

// request is one tool call and all that became of it. Only a request with an id has more than one try. They
// do not overlap, but those within one call of the Go client all have that call's times.
type request struct {
	grant, book, id string
	tool            tool
	amount          int64
	tries           []try
	refund          refundState
	streamed        bool
}

func (r *request) saw(o outcome) bool {
	return slices.ContainsFunc(r.tries, func(t try) bool { return t.outcome == o })
}

// span is when a charge was made, as closely as a caller can know.
type span struct {
	from, to time.Duration
	cost     int64
}

// certain reports whether the request was charged for good, and when. Any try up to the first that
// passed may be the one that paid.
func (r *request) certain() (from, to time.Duration, ok bool) {
	i := slices.IndexFunc(r.tries, try.passed)
	if i < 0 || r.refund != kept {
		return 0, 0, false
	}
	return r.tries[0].sent, r.tries[i].received, true
}

// doubtful reports whether a request that is not certain may still hold a charge.
func (r *request) doubtful(clustered bool) bool {
	if r.saw(unknown) || r.refund == refundUnknown {
		return true
	}
	// Without an id, a cluster's refusal is reported even if undoing the earlier stage failed.
	return clustered && r.id == "" && r.tool == search
}
