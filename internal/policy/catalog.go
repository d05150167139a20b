package policy

import (
	"maps"
	"slices"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
)

// Catalog is a server's tools. Each says whether it may have an argument.
type Catalog map[string]func(args.Path) bool

// lintAgainst warns of rules for what the server lacks.
func (r reader) lintAgainst(catalog Catalog) {
	all := slices.Sorted(maps.Keys(catalog))
	// find warns if the server has no such tools, and returns a like check for their arguments.
	find := func(tools Pattern, at document.Position) argumentCheck {
		matching := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !tools.Matches(name) })
		name, named := tools.Literal()
		switch nearest, found := document.Nearest(name, all); {
		case len(matching) > 0 || tools.MatchesAll():
		case !named:
			r.Warnf(at, "no tool of the server matches this pattern")
		case found:
			r.Warnf(at, "the server has no tool %s; did you mean %s?", document.Quote(name), document.Quote(nearest))
		default:
			r.Warnf(at, "the server has no tool %s", document.Quote(name))
		}
		return func(at document.Position, path args.Path) {
			if path != nil && !path.InAttrs() && len(matching) > 0 && !slices.ContainsFunc(matching, func(name string) bool { return catalog[name](path) }) {
				r.Warnf(at, "the server's %s has no argument %v", document.Quote(tools.String()), path)
			}
		}
	}

	for _, e := range r.policy.Entries {
		check := find(e.Tools, e.Position)
		for _, p := range slices.Concat(e.Allow, e.guards(), e.Require, e.DenyIf, e.ApproveIf) {
			check.conditions(p)
			if p.After != nil {
				check.limit(&p.After.Mark)
			}
		}
		for _, l := range e.Limits {
			check.limit(l)
		}
	}
	for _, a := range r.policy.afters {
		if !a.Server.MatchesAll() { // which may be another than the catalog's
			continue
		}
		check := find(a.Tools, a.Mark.Position)
		check.limit(&a.Mark)
		if a.Mark.When != nil {
			check.conditions(a.Mark.When)
		}
	}
}

// argumentCheck warns if a tool lacks an argument.
type argumentCheck func(document.Position, args.Path)

func (check argumentCheck) conditions(p *Predicate) {
	for _, c := range p.Conditions {
		for _, path := range c.Paths() {
			check(c.Position, path)
		}
	}
}

func (check argumentCheck) limit(l *Limit) {
	check(l.Position, l.CostFrom)
	for _, d := range l.By {
		check(l.Position, d.Path)
	}
}
