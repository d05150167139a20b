package decision

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/plain"
	"github.com/tollgate/tollgate/internal/policy"
)

// bill is what a call must pay: one charge a counter, under the strictest limit on it.
type bill struct {
	charges []counters.Charge
	limits  []*policy.Limit // the limit behind each charge
}

func (b *bill) add(limit *policy.Limit, charge counters.Charge) {
	i := slices.IndexFunc(b.charges, func(c counters.Charge) bool { return c.Key == charge.Key })
	if i < 0 {
		b.charges, b.limits = append(b.charges, charge), append(b.limits, limit)
		return
	}
	b.charges[i].Cost = max(b.charges[i].Cost, charge.Cost)
	if charge.Max < b.charges[i].Max {
		b.charges[i].Max, b.limits[i] = charge.Max, limit
	}
}

func (e *Engine) applyLimits(ctx context.Context, c *call) Result {
	var b bill
	caller := policy.Caller{Grant: c.Grant, Session: c.Session, Server: c.Server}
	for _, limit := range c.limits {
		b.add(limit, counters.Charge{Key: limit.Key(&caller), Cost: limit.Cost, Max: limit.Max})
	}

	ctx, cancel := context.WithTimeout(ctx, e.opts.StoreTimeout)
	defer cancel()
	outcome, err := e.opts.Store.Charge(ctx, counters.Call{Charges: b.charges, DryRun: c.DryRun})
	if err != nil {
		result := deny(ReasonStoreUnavailable, b.limits[0].Pointer, "The call's limits cannot be checked right now. Try again shortly.")
		result.Cause = err
		return result
	}

	result := Result{Verdict: Allow}
	if outcome.Status != counters.Allowed {
		result = b.limited(outcome)
	}
	result.Limits = make([]Limit, len(b.charges))
	for i, charge := range b.charges {
		result.Limits[i] = Limit{charge.Key.Name, charge.Key.Scope, charge.Key.Window, charge.Max, outcome.Used[i]}
	}
	return result
}

func (b *bill) limited(outcome counters.Outcome) Result {
	limit := b.limits[outcome.Blocker]
	result := deny(ReasonRateLimited, limit.Pointer, limit.Message)
	if result.Message == "" {
		result.Message = limitMessage(&b.charges[outcome.Blocker], outcome.Wait)
	}
	if outcome.Wait != counters.Never {
		result.RetryAfter = outcome.Wait
	}
	return result
}

func limitMessage(c *counters.Charge, wait time.Duration) string {
	limit := fmt.Sprintf("The limit is %v per %s", c.Max, plain.Window(c.Key.Window))
	if wait == counters.Never {
		return limit + ", and this call alone exceeds it. Waiting will not help."
	}
	return fmt.Sprintf("%s, and there is no room for this call. Try again in %s.", limit, plain.Wait(wait))
}
