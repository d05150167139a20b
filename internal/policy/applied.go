package policy

import (
	"maps"
	"slices"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// Applied is a limit as it applies to one grant.
type Applied struct {
	Limit *Limit
	Tools []string // the names or patterns that it is for
	Key   counters.Key
	Max   counters.Amount
	// Varies is whether sessions, servers or arguments each have a counter, so that Key is only their common part.
	Varies bool
}

// AppliedTo returns the limits that a grant's calls can meet, with those that are alike joined. With shadow, none is enforced.
func (s *Set) AppliedTo(grant string, shadow bool) (applied []Applied) {
	type terms struct {
		key counters.Key
		max counters.Amount
	}
	places, call := map[terms]int{}, &condition.Input{Grant: grant}
	for b := range s.BindingsOf(grant) {
		for _, e := range b.Policy.Entries {
			for _, l := range e.Limits {
				a := Applied{Limit: l, Key: l.ownedKey(b, call), Max: b.Max(l), Varies: l.varies(counters.Filter{})}
				a.Key.Shadow = a.Key.Shadow || shadow
				if !a.Varies {
					a.Key.By, _ = l.byValues(call)
				}
				i, known := places[terms{a.Key, a.Max}]
				if !known {
					i, applied = len(applied), append(applied, a)
					places[terms{a.Key, a.Max}] = i
				}
				applied[i].Tools = append(applied[i].Tools, e.label())
			}
		}
	}
	for i := range applied {
		applied[i].Tools = slices.Compact(slices.Sorted(slices.Values(applied[i].Tools)))
	}
	return applied
}

// varies reports whether a grant has counters under the limit that neither the policy nor a filter can name.
func (l *Limit) varies(filter counters.Filter) bool {
	unknown := func(d Dimension) bool { return d.Name != byGrant && (d.Name != byServer || filter.Server == "") }
	return l.Counter.Scope == counters.ScopeSession && filter.Session == "" || l.Counter.Scope == counters.ScopeServer && filter.Server == "" ||
		slices.ContainsFunc(l.By, unknown) || l.IsMark && l.By != nil
}

// Named returns the grants that grants.yaml names in full, some more than once.
func (s *Set) Named() (grants []string) {
	for _, b := range s.Bindings {
		if grant, ok := b.Grant.Literal(); ok {
			grants = append(grants, grant)
		}
	}
	return slices.AppendSeq(grants, maps.Values(s.tokens))
}
