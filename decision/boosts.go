package decision

import (
	"cmp"
	"context"
	"slices"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/policy"
)

// BoostLimit raises the max of a grant's own counters of one name for a while, on all engines that share the store,
// within a second. It replaces their last boost, and adding nothing ends that.
func (e *Engine) BoostLimit(ctx context.Context, req counters.BoostRequest) (counters.Boost, error) {
	if err := cmp.Or(required("grant", req.Grant), required("counter", req.Counter), invalid(req.Validate())); err != nil {
		return counters.Boost{}, err
	}
	overrides, _ := e.opts.Store.Overrides(ctx, req.Grant)
	// A boost can be ended even after its limit has left the policy.
	ends := req.Add == 0 && slices.ContainsFunc(overrides.Boosts, func(b counters.Boost) bool { return b.Counter == req.Counter })
	if err := policy.SetOf(e.Policies()).Owns(req.Grant, req.Counter); err != nil && !ends {
		return counters.Boost{}, invalid(err)
	}
	return e.opts.Store.Boost(ctx, req)
}

// Boosts returns the boosts that this engine applies, by grant and then by counter.
func (e *Engine) Boosts(ctx context.Context) []counters.Boost { return e.opts.Store.Boosts(ctx) }
