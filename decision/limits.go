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

// applyLimits charges the enforced limits, and then the shadow ones. Those go to the store apart, so
// that nothing about them can change a verdict.
func (e *Engine) applyLimits(ctx context.Context, c *call) {
	if len(c.enforced.charges)+len(c.shadowed.charges) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, e.opts.StoreTimeout)
	defer cancel()
	if len(c.enforced.charges) > 0 {
		outcome := e.settle(ctx, c, &c.enforced)
		c.result.Limits = c.enforced.state(outcome.Used)
		if outcome.Status == counters.Limited && outcome.Wait != counters.Never {
			c.result.RetryAfter = outcome.Wait
		}
	}
	// A call that a shadow rule would have denied would have cost nothing.
	if len(c.shadowed.charges) > 0 && c.result.Allowed() && len(c.result.Shadow) == 0 {
		e.settle(ctx, c, &c.shadowed)
	}
}

func (e *Engine) settle(ctx context.Context, c *call, b *bill) counters.Outcome {
	shadow := b == &c.shadowed
	outcome, err := e.opts.Store.Charge(ctx, counters.Call{Charges: b.charges, DryRun: c.req.DryRun})
	c.explainBill(b, &outcome)
	switch {
	case err != nil:
		c.result.Cause = err
		c.refuse(denial(ReasonStoreUnavailable, b.limits[0].Pointer, "The call's limits cannot be checked right now. Try again shortly."), shadow)
	case outcome.Status != counters.Allowed:
		c.refuse(b.limited(outcome.Blocker, outcome.Wait), shadow)
	}
	return outcome
}

func (b *bill) state(used []counters.Amount) []Limit {
	limits := make([]Limit, len(used))
	for i := range used {
		charge := &b.charges[i]
		limits[i] = Limit{charge.Key.Name, charge.Key.Scope, charge.Key.Window, charge.Max, used[i]}
	}
	return limits
}

func (b *bill) limited(blocker int, wait time.Duration) Finding {
	limit, charge := b.limits[blocker], &b.charges[blocker]
	f := Finding{Deny, ReasonRateLimited, limit.Message, string(limit.Pointer)}
	if f.Message != "" {
		return f
	}
	what := ""
	if limit.CostFrom != nil {
		what = " on " + limit.CostFrom.String()
	}
	f.Message = fmt.Sprintf("The limit%s is %v per %s, and ", what, charge.Max, plain.Window(charge.Key.Window))
	if wait == counters.Never {
		f.Message += "this call alone exceeds it. Waiting will not help."
	} else {
		f.Message += "there is no room for this call. Try again in " + plain.Wait(wait) + "."
	}
	return f
}
