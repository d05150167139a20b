package decision

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/policy"
)

// askToSettle tells the gateway what a limit expects once the call has run.
func (c *call) askToSettle(limit *policy.Limit) {
	c.result.NeedsSettle = true
	if limit.SettleFrom == nil {
		return
	}
	if c.result.SettleFrom == nil {
		c.result.SettleFrom = map[string]string{}
	}
	c.result.SettleFrom[limit.Counter.Name] = limit.SettleFrom.String()
}

// Settle ends the allowed call with a request id, and reports whether this was what ended it. The costs replace what
// the call reserved on the counters of those names, and its places under concurrent limits are freed. The excess of a
// higher cost is charged even past the maximum. The first Settle or Refund wins, it is safe to repeat, and the id is
// refused from then on until its record expires.
func (e *Engine) Settle(ctx context.Context, grant, requestID string, costs counters.Costs) (bool, error) {
	s := counters.Settlement{RequestKey: counters.RequestKey{Grant: grant, ID: requestID}, Costs: costs}
	if err := cmp.Or(required("grant", grant), required("request_id", requestID), invalid(s.Validate())); err != nil {
		return false, err
	}
	set := policy.SetOf(e.Policies())
	for name := range costs {
		if err := bounded("a counter's name", name); err != nil {
			return false, err
		}
		for _, limit := range set.LimitsOn(grant, name) {
			if e.opts.Shadow || limit.Counter.Shadow || limit.When != nil { // the gateway cannot know whether the call paid it
				s.Optional = append(s.Optional, name)
				break
			}
		}
	}

	ctx, cancel := context.WithTimeout(ctx, e.opts.StoreTimeout)
	defer cancel()
	enforced, err := e.opts.Store.Settle(ctx, s)
	if errors.Is(err, counters.ErrUnknownCounter) {
		return false, invalid(err)
	} else if err != nil {
		return false, err
	}
	s.Shadow, s.Optional = true, slices.Collect(maps.Keys(costs))
	shadow, _ := e.opts.Store.Settle(ctx, s) // nothing about a shadow limit may fail a call
	if excess := slices.Concat(enforced.Excess, shadow.Excess); len(excess) > 0 {
		e.warn(ctx, e.crossedBy(ctx, set, grant, excess), time.Time{})
	}
	return enforced.Ended || shadow.Ended, nil
}

// crossedBy finds the limits behind the counters that a settlement has charged more.
func (e *Engine) crossedBy(ctx context.Context, set *policy.Set, grant string, excess []counters.Excess) (crossed []Warning) {
	overrides, _ := e.opts.Store.Overrides(ctx, grant)
	for _, more := range excess {
		for b, limit := range set.LimitsOn(grant, more.Key.Name) {
			if limit.WarnAt > 0 && limit.Counts(more.Key) {
				w := Warning{grant, more.Key, limit.WarnAt, overrides.Max(&more.Key, b.Max(limit)), more.Used}
				crossed = w.appendIfCrossed(crossed, more.Cost)
			}
		}
	}
	return crossed
}
