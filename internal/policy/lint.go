package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy/condition"
)

// lint warns of what is legal but probably wrong.
func (r reader) lint() {
	p, demands := r.policy, demandIndex{}
	for _, e := range p.Entries {
		tool := p.typical(e)
		if r.lintReach(e, tool) {
			r.lintAllow(e)
			r.lintRequire(e)
			r.lintTriggers(e)
			r.lintOmissions(e, tool, demands)
			r.lintLimits(e, tool)
		}
	}
}

func (r reader) findMaxima() {
	p := r.policy
	p.indexCounters()
	p.maxima = map[counters.Key]counters.Amount{}
	first := map[counters.Key]*Limit{}
	for _, l := range p.limits {
		other, seen := first[l.Counter]
		if !seen || other.Shadow && !l.Shadow { // only a shadow policy mixes the two, and it skips the shadow limit
			first[l.Counter], p.maxima[l.Counter] = l, l.Max
		} else if other.Max != l.Max && other.Shadow == l.Shadow {
			p.maxima[l.Counter] = min(p.maxima[l.Counter], l.Max)
			r.Warnf(l.Position, "the counter %q has max %v here and %v on line %d; each limit checks its own against their shared usage",
				l.Counter.Name, l.Max, other.Max, other.Line)
		}
	}
}

// actAsOne reports whether two tools are under the same limits, on the same counters, and have no other rules of their own.
func actAsOne(a, b *Tool) bool {
	for _, e := range slices.Concat(a.Entries, b.Entries) {
		if _, named := e.Tools.Literal(); named && (e.Schema != nil || len(e.Allow)+len(e.Require)+len(e.DenyIf)+len(e.ApproveIf) > 0) {
			return false
		}
	}
	return slices.EqualFunc(a.Limits(), b.Limits(), func(x, y *Limit) bool {
		return x == y || x.Counter == y.Counter && x.Max == y.Max && x.Cost == y.Cost && x.CostFrom == nil && y.CostFrom == nil &&
			x.When == nil && y.When == nil && x.OnStoreError == y.OnStoreError
	})
}

// lintReach reports whether calls can get as far as the entry's rules.
func (r reader) lintReach(e *Entry, tool *Tool) bool {
	p := r.policy
	name, named := e.Tools.Literal()
	hasRules := len(e.Require)+len(e.DenyIf)+len(e.ApproveIf)+len(e.Limits) > 0 || e.Schema != nil
	switch twin := p.loose[Loosen(name)]; {
	case e.Hidden != nil && (!hasRules || e.onlyDenies()):
	case e.Hidden != nil:
		r.Warnf(e.Position, "this entry's rules can never fire, because it hides the tool")
	case tool.Hidden != nil && (hasRules || e.Lists):
		r.Warnf(e.Position, "this entry can never apply, because line %d hides it", tool.Hidden.Line)
	case named && twin != tool && !actAsOne(tool, twin):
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

// onlyDenies reports whether the entry's one rule denies every call, which agrees with hiding the tool.
func (e *Entry) onlyDenies() bool {
	return len(e.Require)+len(e.ApproveIf)+len(e.Limits) == 0 && e.Schema == nil && len(e.DenyIf) == 1 && e.DenyIf[0].holdsAlways()
}

// reachesListed reports whether a pattern may match a tool that is listed.
func (p *Policy) reachesListed(pattern *Entry) bool {
	const lookedAt = 2000 // it is tried against each
	loose := pattern.Tools.loosened()
	return len(p.Entries) > lookedAt || slices.ContainsFunc(p.Entries, func(e *Entry) bool { return e.Lists && loose.overlaps(e.Tools.loosened()) })
}

func (r reader) lintAllow(e *Entry) {
	followed := 0
	for _, p := range e.DenyIf {
		followed = max(followed, len(p.Unless))
	}
	for _, p := range e.Allow[:followed] {
		r.lintLoopholes(p)
	}
	for _, p := range e.Allow[followed:] {
		r.Warnf(p.Position, "this rule does not keep out the calls that its when does not match; to deny them, end the rules with {action: deny}")
	}
}

func (r reader) lintRequire(e *Entry) {
	for _, p := range e.Require {
		if p.IsEmpty() {
			r.Warnf(p.Position, "this rule can never fire: with no conditions it always holds")
		} else if condition.Impossible(p.Conditions) {
			r.Warnf(p.Position, "these conditions can never all hold, so every call is denied")
		}
		r.lintLoopholes(p)
	}
}

func (r reader) lintLoopholes(p *Predicate) {
	for _, c := range p.Conditions {
		if c.Loophole != "" {
			r.Warnf(c.Position, "%s", c.Loophole)
		}
	}
}

// lintTriggers is for the rules that act when they hold.
func (r reader) lintTriggers(e *Entry) {
	var always *Predicate
	for i, p := range slices.Concat(e.DenyIf, e.ApproveIf) {
		switch {
		case always != nil:
			r.neverReached(p.Position, always)
		case p.holdsAlways() && !p.Shadow && i < len(e.DenyIf):
			always = p
		case condition.Impossible(p.Conditions):
			r.Warnf(p.Position, "this rule can never fire: its conditions cannot all hold")
		}
	}
	if always == nil {
		return
	}
	for _, l := range e.Limits {
		r.neverReached(l.Position, always)
	}
	if len(e.Require) > 0 {
		r.Warnf(always.Position, "this rule denies every call, even one that meets the conditions on line %d; "+
			"those deny the other calls by themselves, so remove this rule and give them its on_deny", e.Require[0].Line)
	}
}

// lintOmissions is for the rules that a call escapes by leaving an argument out.
func (r reader) lintOmissions(e *Entry, tool *Tool, demands demandIndex) {
	for _, p := range slices.Concat(e.DenyIf, e.ApproveIf, e.guards()) {
		for _, c := range p.Conditions {
			if !c.AsksPresence && !demands.covers(tool, c.Path.String(), p.Shadow || r.policy.Shadow) {
				r.Warnf(c.Position, "nothing requires %v, so a call that leaves it out passes this rule; "+
					"add require: [{conditions: [{path: %s, op: exists}]}]", c.Path, inYAML(c.Path.String()))
			}
		}
	}
}

// inYAML quotes a path that would not survive being pasted between braces.
func inYAML(path string) string {
	if strings.ContainsAny(path, "[{},:#") {
		return strconv.Quote(path)
	}
	return path
}

func (r reader) neverReached(at document.Position, always *Predicate) {
	r.Warnf(at, "this rule can never fire, because line %d denies every call first", always.Line)
}

// demand is a path without which a rule denies a call.
type demand struct {
	path   string
	shadow bool
}

// demandIndex caches the demands of entries.
type demandIndex map[*Entry]map[demand]bool

// covers reports whether a call must have the path. A shadow rule's demand counts only for another.
func (d demandIndex) covers(tool *Tool, path string, shadow bool) bool {
	return slices.ContainsFunc(tool.Entries, func(e *Entry) bool {
		if d[e] == nil {
			d[e] = demandsOf(e)
		}
		return d[e][demand{path, false}] || d[e][demand{path, shadow}]
	})
}

func demandsOf(e *Entry) map[demand]bool {
	demands := map[demand]bool{}
	for _, p := range e.Require {
		for _, c := range p.Conditions {
			if !c.IfMissing && p.When == nil {
				demands[demand{c.Path.String(), p.Shadow}] = true
			}
		}
	}
	for _, p := range e.DenyIf {
		if len(p.Conditions) == 1 && p.After == nil && p.Conditions[0].IfMissing {
			demands[demand{p.Conditions[0].Path.String(), p.Shadow}] = true
		}
	}
	if i := slices.IndexFunc(e.DenyIf, func(p *Predicate) bool { return len(p.Unless) > 0 }); i >= 0 {
		deny, readers := e.DenyIf[i], map[string]int{}
		for _, allow := range deny.Unless {
			for _, c := range allow.Conditions {
				readers[c.Path.String()]++
			}
		}
		for path, count := range readers {
			if count == len(deny.Unless) {
				demands[demand{path, deny.Shadow}] = true
			}
		}
	}
	if e.Schema != nil {
		for _, path := range e.Schema.Required() {
			demands[demand{path.String(), false}] = true
		}
	}
	for _, l := range e.Limits {
		if l.When != nil {
			continue
		}
		demands[demand{l.costName(), l.Counter.Shadow}] = true
		for _, d := range l.By {
			demands[demand{d.Name, l.Counter.Shadow}] = true
		}
	}
	return demands
}

// lintGlobals warns of a global counter that policies cap differently. Policies may well serve
// different servers or tenants, so those scopes prove nothing.
func lintGlobals(policies []*Policy, files map[string]*document.File) {
	first := map[counters.Key]*Policy{}
	for _, p := range policies {
		for _, l := range p.limits {
			if l.Counter.Scope != counters.ScopeGlobal || p.maxima == nil {
				continue
			}
			if other := first[l.Counter]; other == nil {
				first[l.Counter] = p
			} else if limit := other.maxima[l.Counter]; other != p && limit != l.Max {
				files[p.Name].Warnf(l.Position, "the counter %q has max %v here and %v in the policy %q; each limit checks its own against their shared usage",
					l.Counter.Name, l.Max, limit, other.Name)
			}
		}
	}
}

func (r reader) lintLimits(e *Entry, tool *Tool) {
	for _, l := range e.Limits {
		outlastsSession := func(other *Limit) bool {
			alike := other.Counter.Concurrent == l.Counter.Concurrent // a cap on calls in flight bounds no spending, nor the reverse
			return alike && other.Counter.Scope != counters.ScopeSession && (l.Counter.Shadow || !other.Counter.Shadow)
		}
		if l.Counter.Scope == counters.ScopeSession && !slices.ContainsFunc(tool.Limits(), outlastsSession) {
			r.Warnf(l.Position, "an agent can open a new session to escape this limit; add one with scope: grant beside it")
		}
		if l.CostFrom == nil && l.Cost == 0 && !l.Named() && l.SettleFrom == nil {
			r.Warnf(l.Position, "this limit can never fire: calls cost nothing")
		}
	}
}
