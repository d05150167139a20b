package policy

import (
	"slices"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/condition"
	"github.com/tollgate/tollgate/internal/document"
)

// lint warns of what is legal but probably wrong.
func (r reader) lint() {
	p, demands := r.policy, demandIndex{}
	for _, e := range p.Entries {
		tool := p.typical(e)
		if r.lintReach(e, tool) {
			r.lintRequire(e)
			r.lintDenyIf(e, tool, demands)
			r.lintLimits(e, tool)
		}
	}
}

func (r reader) findMaxima() {
	p := r.policy
	p.maxima = map[counters.Key]counters.Amount{}
	first := map[counters.Key]*Limit{}
	for _, e := range p.Entries {
		for _, l := range e.Limits {
			other, seen := first[l.Counter]
			if !seen {
				first[l.Counter], p.maxima[l.Counter] = l, l.Max
			} else if other.Max != l.Max {
				p.maxima[l.Counter] = min(p.maxima[l.Counter], l.Max)
				r.Warnf(l.Position, "the counter %q has max %v here and %v on line %d; each limit checks its own against their shared usage",
					l.Counter.Name, l.Max, other.Max, other.Line)
			}
		}
	}
}

// lintReach reports whether calls can get as far as the entry's rules.
func (r reader) lintReach(e *Entry, tool *Tool) bool {
	p := r.policy
	name, named := e.Tools.Literal()
	hasRules := len(e.Require)+len(e.DenyIf)+len(e.Limits) > 0
	switch twin := p.loose[loosen(name)]; {
	case e.Hidden != nil && !hasRules:
	case tool.Hidden != nil && (hasRules || e.Lists):
		r.Warnf(e.Position, "this entry can never apply, because line %d hides it", tool.Hidden.Line)
	case named && twin != tool:
		r.Warnf(e.Position, "%q and %q have separate rules, but a server may take them for one tool", name, twin.name)
		return true
	case e.Tools.MatchesAll() && !hasRules && !p.DefaultAllow && e.Pointer != "/all_tools":
		r.Warnf(e.Position, `"*" never lists a tool; to allow every tool, write default: allow`)
	case !named && !e.Tools.MatchesAll() && tool.Unlisted != "" && !p.reachesListed(e):
		r.Warnf(e.Position, "this pattern can never apply: it only restricts, and no listed tool matches it; add action: allow to list its tools")
	default:
		return true
	}
	return false
}

// reachesListed reports whether a pattern may match a tool that is listed.
func (p *Policy) reachesListed(pattern *Entry) bool {
	const lookedAt = 2000 // it is tried against each
	loose := pattern.Tools.loosened()
	return len(p.Entries) > lookedAt || slices.ContainsFunc(p.Entries, func(e *Entry) bool {
		if name, named := e.Tools.Literal(); named {
			return e.Lists && loose.Matches(loosen(name))
		}
		_, meets := witness(loose, e.Tools.loosened())
		return e.Lists && meets
	})
}

func (r reader) lintRequire(e *Entry) {
	for _, p := range e.Require {
		if len(p.Conditions) == 0 {
			r.Warnf(p.Position, "this rule can never fire: with no conditions it always holds")
		} else if condition.Impossible(p.Conditions) {
			r.Warnf(p.Position, "these conditions can never all hold, so every call is denied")
		}
		for _, c := range p.Conditions {
			if !c.Anchored() {
				r.Warnf(c.Position, "this regex matches anywhere in the text, so an agent can add anything around it; anchor it with ^ and $")
			}
		}
	}
}

func (r reader) lintDenyIf(e *Entry, tool *Tool, demands demandIndex) {
	var always *Predicate
	for _, p := range e.DenyIf {
		switch {
		case always != nil:
			r.neverReached(p.Position, always)
		case len(p.Conditions) == 0 && !p.Shadow:
			always = p
		case condition.Impossible(p.Conditions):
			r.Warnf(p.Position, "this rule can never fire: its conditions cannot all hold")
		}
		for _, c := range p.Conditions {
			if !c.AsksPresence() && !demands.covers(tool, c.Path.String()) {
				r.Warnf(c.Position, "nothing requires %v, so a call that leaves it out passes this rule; "+
					"add require: [{conditions: [{path: %[1]v, op: exists}]}]", c.Path)
			}
		}
	}
	if always != nil {
		for _, l := range e.Limits {
			r.neverReached(l.Position, always)
		}
	}
}

func (r reader) neverReached(at document.Position, always *Predicate) {
	r.Warnf(at, "this rule can never fire, because line %d denies every call first", always.Line)
}

// demandIndex caches the paths without which an entry denies a call.
type demandIndex map[*Entry]map[string]bool

func (d demandIndex) covers(tool *Tool, path string) bool {
	return slices.ContainsFunc(tool.Entries, func(e *Entry) bool {
		if d[e] == nil {
			d[e] = demandsOf(e)
		}
		return d[e][path]
	})
}

func demandsOf(e *Entry) map[string]bool {
	paths := map[string]bool{}
	for _, p := range e.Require {
		for _, c := range p.Conditions {
			paths[c.Path.String()] = paths[c.Path.String()] || !c.HoldsIfMissing()
		}
	}
	for _, p := range e.DenyIf {
		if len(p.Conditions) == 1 && p.Conditions[0].HoldsIfMissing() {
			paths[p.Conditions[0].Path.String()] = true
		}
	}
	for _, l := range e.Limits {
		paths[l.costName()] = true
		for _, d := range l.By {
			paths[d.Name] = true
		}
	}
	return paths
}

func (r reader) lintLimits(e *Entry, tool *Tool) {
	for _, l := range e.Limits {
		outlastsSession := func(other *Limit) bool {
			return other.Counter.Scope != counters.ScopeSession && (l.Counter.Shadow || !other.Counter.Shadow)
		}
		if l.Counter.Scope == counters.ScopeSession && !slices.ContainsFunc(tool.Limits(), outlastsSession) {
			r.Warnf(l.Position, "an agent can open a new session to escape this limit; add one with scope: grant beside it")
		}
		if l.CostFrom == nil && l.Cost == 0 && !l.Named() {
			r.Warnf(l.Position, "this limit can never fire: calls cost nothing")
		}
	}
}
