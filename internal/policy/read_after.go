package policy

import (
	"cmp"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
)

// after reads a predicate's question about earlier calls, if it has one.
func (r reader) after(p *Predicate, n *document.Node, required bool) *After {
	if n == nil {
		return nil
	}
	o, at := r.Object(n, afterKeys...), Source{p.Pointer, n.Position}
	a := &After{Tools: ParsePattern(r.boundedName(o.Need("tool", "read_file"))), Server: ParsePattern(cmp.Or(r.boundedName(o.Get("server")), "*")), Required: required}
	a.Mark = Limit{
		Source: at, Max: counters.MaxAmount, Cost: counters.One, By: r.by("same", o.Get("same")), When: r.guard(at, o.Get("conditions"), nil),
		OnStoreError: FailClosed, IsMark: true,
	}
	for i := range a.Mark.By {
		a.Mark.By[i].Exact = required
	}
	within := r.wholeSeconds(o.Need("within", "1h"), "within")
	key := &a.Mark.Counter
	key.Scope, key.Name, key.Window, key.By = cmp.Or(r.scope(o.Get("scope")), counters.ScopeGrant), a.name(), within, byPaths(a.Mark.By)
	key.Shadow = p.Shadow || r.policy.Shadow
	if key.Scope == counters.ScopePolicy {
		key.Policy = r.policy.ID
	}
	r.policy.afters = append(r.policy.afters, a)
	return a
}
