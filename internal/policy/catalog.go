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
	for _, e := range r.policy.Entries {
		matching := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !e.Tools.Matches(name) })
		name, named := e.Tools.Literal()
		switch nearest, found := document.Nearest(name, all); {
		case len(matching) > 0 || e.Tools.MatchesAll():
		case !named:
			r.Warnf(e.Position, "no tool of the server matches this pattern")
		case found:
			r.Warnf(e.Position, "the server has no tool %s; did you mean %s?", document.Quote(name), document.Quote(nearest))
		default:
			r.Warnf(e.Position, "the server has no tool %s", document.Quote(name))
		}

		check := func(at document.Position, path args.Path) {
			if path != nil && !path.InAttrs() && len(matching) > 0 && !slices.ContainsFunc(matching, func(name string) bool { return catalog[name](path) }) {
				r.Warnf(at, "the server's %s has no argument %v", document.Quote(e.Tools.String()), path)
			}
		}
		for _, p := range slices.Concat(e.Allow, e.guards(), e.Require, e.DenyIf, e.ApproveIf) {
			for _, c := range p.Conditions {
				for _, path := range c.Paths() {
					check(c.Position, path)
				}
			}
		}
		for _, l := range e.Limits {
			check(l.Position, l.CostFrom)
			for _, d := range l.By {
				check(l.Position, d.Path)
			}
		}
	}
}
