package decision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/policy"
)

// chargeSet is what a call must pay: one charge a counter, under the strictest limit on it.
type chargeSet struct {
	charges  []counters.Charge
	limits   []*policy.Limit // the limit behind each charge
	all      []appliedLimit  // those, and the others on the same counters
	approval *counters.ApprovalRequest
}

type appliedLimit struct {
	*policy.Limit
	charge int
}

// empty keeps only the memory.
func (set *chargeSet) empty() {
	if len(set.charges) > 0 {
		clear(set.charges)
		clear(set.limits)
		clear(set.all)
		set.charges, set.limits, set.all = set.charges[:0], set.limits[:0], set.all[:0]
	}
	set.approval = nil
}

// add puts a limit's charge in the set for its mode, which it returns.
func (c *call) add(limit *policy.Limit, charge *counters.Charge) *chargeSet {
	set := &c.enforced
	if charge.Key.Shadow {
		set = &c.shadowed
	}
	i := 0
	for i < len(set.charges) && set.charges[i].Key != charge.Key {
		i++
	}
	set.all = append(set.all, appliedLimit{limit, i})
	if i == len(set.charges) {
		set.charges, set.limits = append(set.charges, *charge), append(set.limits, limit)
		return set
	}
	set.charges[i].Cost = max(set.charges[i].Cost, charge.Cost)
	if charge.Max < set.charges[i].Max {
		set.charges[i].Max, set.limits[i] = charge.Max, limit
	}
	return set
}

// applyOutcome puts the store's answer into the result.
func (c *call) applyOutcome(ctx context.Context, set *chargeSet, outcome *counters.Outcome, err error) {
	shadow := set == &c.shadowed
	if !shadow {
		// Under a shadow policy these are the marks of another's rules, without which the call may not run.
		c.shadow = c.shadow && (outcome.Status == counters.Allowed || outcome.Status == counters.Replayed)
		c.result.Limits, c.result.Replayed = set.state(outcome.Used), outcome.Status == counters.Replayed
		if outcome.Status == counters.Limited && outcome.Wait != counters.Never {
			c.result.RetryAfter = outcome.Wait
		}
	}
	c.explainCharges(set, outcome)
	switch outcome.Status {
	case counters.Allowed, counters.Replayed:
		c.result.ApprovalID = cmp.Or(c.result.ApprovalID, outcome.UsedApproval)
		for _, limit := range set.all {
			if limit.Settles() && (!c.req.DryRun || outcome.Status == counters.Replayed) { // a dry run leaves nothing to settle, but may find a call that did
				c.askToSettle(limit.Limit)
			}
			if limit.WarnAt > 0 && !c.req.DryRun {
				c.noteCrossing(limit, &set.charges[limit.charge], outcome)
			}
		}
	case counters.Limited:
		c.refuse(set.limited(outcome.Blocker, outcome.Wait, outcome.Used), shadow)
	case counters.TooManyCounters:
		c.refuse(set.tooManyCounters(outcome.Used, c.opts.MaxCounters), shadow)
	case counters.Held, counters.TooManyHeld:
		c.held(outcome)
	case counters.Reused:
		c.refuse(denial(ReasonRequestIDReused, "", "The gateway gave this call the id of another. Try again."), shadow)
	case counters.Refunded:
		c.refuse(denial(ReasonRefunded, "", "The gateway gave this call the id of one that has ended. Try again."), shadow)
	default:
		c.result.Cause = err
		if refusal := c.withoutStore(ctx, set, err); refusal != nil {
			c.refuse(*refusal, shadow)
		} else if !shadow {
			c.result.Uncounted = len(set.charges) > 0
		}
	}
}

// withoutStore lets a call pass only in an outage, and only if every limit says so.
func (c *call) withoutStore(ctx context.Context, set *chargeSet, err error) *Finding {
	if i := slices.IndexFunc(set.charges, func(c counters.Charge) bool { return c.Cost > c.Max }); i >= 0 {
		return new(set.limited(i, counters.Never, nil))
	}
	if set.approval != nil {
		return new(denial(ReasonStoreUnavailable, policy.Pointer(set.approval.Rule), "The call needs approval, which cannot be checked right now. Try again shortly."))
	}
	closed := set.firstWith(policy.FailClosed)
	if c.opts.OnStoreError != Allow {
		closed = cmp.Or(closed, set.firstWith(""))
	}
	if len(set.limits) > 0 && (ctx.Err() != nil || !errors.Is(err, counters.ErrOutage)) {
		closed = cmp.Or(closed, set.limits[0])
	}
	if closed == nil {
		return nil
	}
	return new(denial(ReasonStoreUnavailable, closed.Pointer, "The call's limits cannot be checked right now. Try again shortly."))
}

func (set *chargeSet) firstWith(onStoreError policy.Fallback) *policy.Limit {
	if i := slices.IndexFunc(set.all, func(l appliedLimit) bool { return l.OnStoreError == onStoreError }); i >= 0 {
		return set.all[i].Limit
	}
	return nil
}

func (set *chargeSet) state(used []counters.Amount) []Limit {
	limits, n := make([]Limit, len(used)), 0
	for i := range used {
		if !set.limits[i].IsMark {
			l, charge := &limits[n], &set.charges[i] // in place, since a Limit is large
			l.Counter, l.Scope, l.Window, l.Max, l.Used = charge.Key.Name, charge.Key.Scope, charge.Key.Window, charge.Max, used[i]
			l.Calendar, l.Concurrent = charge.Key.Calendar, charge.Key.Concurrent
			n++
		}
	}
	return limits[:n]
}

// tooManyCounters points to the first limit that needs a new counter. A limit's own message is about its
// maximum, so it would mislead here.
func (set *chargeSet) tooManyCounters(used []counters.Amount, most int) Finding {
	var rule, free policy.Pointer
	for i := range used {
		if charge := &set.charges[i]; charge.Key.Capped() && charge.Cost > 0 && used[i] == 0 {
			rule = cmp.Or(rule, set.limits[i].Pointer)
		} else if charge.Key.Capped() && used[i] == 0 {
			free = cmp.Or(free, set.limits[i].Pointer) // which needs a counter only if it can be settled
		}
	}
	return denial(ReasonTooManyCounters, cmp.Or(rule, free), "The limit is %s for your sessions and argument values, and this call needs a new one. "+
		"Keep to the sessions and values that you have used already, or try again later.", humanize.Count(most, "counter"))
}

// limited words a refusal. Used is nil if the store did not answer.
func (set *chargeSet) limited(blocker int, wait time.Duration, used []counters.Amount) Finding {
	limit, charge := set.limits[blocker], &set.charges[blocker]
	f := Finding{Deny, ReasonRateLimited, limit.Message, string(limit.Pointer)}
	if f.Message != "" {
		return f
	}
	what, fits := "", ""
	if limit.CostFrom != nil {
		what = " on " + limit.CostFrom.String()
		if room := set.room(limit, used); room > 0 {
			fits = fmt.Sprintf(" Up to %v would fit now.", room)
		}
	}
	f.Message = fmt.Sprintf("The limit%s is %v %s, and ", what, charge.Max, policy.Span(charge.Key))
	switch {
	case wait == counters.Never:
		f.Message += "this call alone exceeds it. Waiting will not help."
	case charge.Key.Concurrent:
		f.Message += "that many calls are running. Try again when one has finished."
	default:
		f.Message += "there is no room for this call. " + humanize.TryAgain(wait)
	}
	f.Message += fits
	return f
}

// room is the most that the argument behind a limit's cost could be, for the call to fit all of its limits.
func (set *chargeSet) room(blocker *policy.Limit, used []counters.Amount) counters.Amount {
	if used == nil {
		return 0
	}
	room := counters.MaxAmount
	for i, charge := range set.charges {
		left := charge.Max - used[i]
		if slices.Equal(set.limits[i].CostFrom, blocker.CostFrom) {
			room = min(room, left)
		} else if charge.Cost > left {
			return 0
		}
	}
	return room
}
