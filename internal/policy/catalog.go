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
	find := func(tools Pattern, at document.Position) pathVisitor {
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
			if path != nil && path[0].IsKey() && !path.InAttrs() && len(matching) > 0 && !slices.ContainsFunc(matching, func(name string) bool { return catalog[name](path) }) {
				r.Warnf(at, "the server's %s has no argument %v", document.Quote(tools.String()), path)
			}
		}
	}

	for _, e := range r.policy.Entries {
		check := find(e.Tools, e.Position)
		for _, p := range e.predicates() {
			check.predicate(p)
		}
		for _, l := range e.Limits {
			check.limit(l)
		}
	}
	for _, a := range r.policy.afters {
		if a.Server.MatchesAll() { // or it may be another than the catalog's
			find(a.Tools, a.Mark.Position).limit(&a.Mark)
		}
	}
}
