package policy

import (
	"strings"

	"github.com/tollgate/tollgate/counters"
)

// checkCalls finds the mistakes that show only when several entries apply to one call.
func (r reader) checkCalls() {
	p := r.policy
	for _, tool := range p.named {
		r.checkCall(tool.Limits)
	}
	var limited []loosePattern
	for _, pattern := range p.patterns {
		if len(pattern.Limits) > 0 {
			limited = append(limited, pattern)
		}
	}
	for i, a := range limited {
		r.checkCall(p.merge(strings.Join(a.Tools, "*"), nil).Limits)
		for _, b := range limited[:i] {
			if overlap(a.loose, b.loose) {
				r.checkCosts(b.Limits, a.Limits)
			}
		}
	}
}

func (r reader) checkCall(limits []*Limit) {
	if len(limits) > counters.MaxCharges {
		r.Errorf(limits[counters.MaxCharges].Position, "more than %d limits apply to one call", counters.MaxCharges)
		return
	}
	for i := range limits {
		r.checkCosts(limits[:i], limits[i:i+1])
	}
}

func (r reader) checkCosts(earlier, later []*Limit) {
	for _, a := range earlier[:min(len(earlier), counters.MaxCharges)] {
		for _, b := range later[:min(len(later), counters.MaxCharges)] {
			if a.Counter == b.Counter && a.Cost != b.Cost {
				r.Errorf(b.Position, "one call would charge the counter %q two different costs, here and on line %d; give one of them another counter",
					b.Counter.Name, a.Line)
			}
		}
	}
}

// overlap reports whether some name matches two patterns that both have a star. Whatever lies
// between their stars can always be supplied, so only their ends can conflict.
func overlap(a, b Pattern) bool {
	startA, startB, endA, endB := a[0], b[0], a[len(a)-1], b[len(b)-1]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) &&
		(strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
