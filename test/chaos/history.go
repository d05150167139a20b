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
	ended      outcome = "ended"      // its id was refused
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

type endOutcome string

const (
	won        endOutcome = "won"
	tooLate    endOutcome = "too late"
	unanswered endOutcome = "unanswered" // it may have won, or may yet
	refused    endOutcome = "refused"    // nothing in the run should cause it
)

// end is one Refund, or one Settle with the same cost on all of the request's weighted limits.
type end struct {
	sent, received time.Duration
	refund         bool
	cost           int64
	outcome        endOutcome
}

func (e end) answered() bool { return e.outcome == won || e.outcome == tooLate }

// request is one tool call and all that became of it. Only a request with an id has more than one try. They
// do not overlap, but those within one call of the Go client all have that call's times.
type request struct {
	grant, book, id string
	tool            tool
	amount          int64
	tries           []try
	ends            []end // only after it has passed; these may overlap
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

// winners returns the ends that claim to have ended the request.
func (r *request) winners() []end {
	return slices.DeleteFunc(slices.Clone(r.ends), func(e end) bool { return e.outcome != won })
}

// certain reports whether the request was charged, and when. Any try up to the first that
// passed may be the one that paid.
func (r *request) certain() (from, to time.Duration, ok bool) {
	i := slices.IndexFunc(r.tries, try.passed)
	if i < 0 {
		return 0, 0, false
	}
	return r.tries[0].sent, r.tries[i].received, true
}

// doubtful reports whether a request that is not certain may still hold a charge.
func (r *request) doubtful(clustered bool) bool {
	// Without an id, a cluster's refusal is reported even if undoing the earlier stage failed.
	return r.saw(unknown) || clustered && r.id == "" && (r.tool == search || r.tool == job)
}

// left bounds what stays charged to a limit for a certain request that reserved an amount.
func (r *request) left(l *limit, reserved int64) (least, most int64) {
	if winners := r.winners(); len(winners) > 0 {
		cost := l.after(winners[0], reserved)
		return cost, cost
	}
	var possible []int64
	for _, e := range r.ends {
		if e.outcome == unanswered {
			possible = append(possible, l.after(e, reserved))
		}
	}
	// Even an end that came too late has finished the winner's work before it answered.
	if len(possible) == 0 || !slices.ContainsFunc(r.ends, end.answered) {
		possible = append(possible, reserved)
	}
	return slices.Min(possible), slices.Max(possible)
}

// openUntil is the first moment at which the request may have ended, or a lease on it run out.
func (r *request) openUntil(lease time.Duration) time.Duration {
	until := r.tries[0].sent + lease - clockSlack
	for _, e := range r.ends {
		until = min(until, e.sent)
	}
	return until
}
