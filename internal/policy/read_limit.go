package policy

import (
	"cmp"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/document"
)

func (r reader) limits(e *Entry, list *document.Node) {
	for at, n := range r.items(list, e.Pointer.To("limits")) {
		o := r.Object(n, "max", "window", "counter", "scope", "increment", "on_deny")
		l := &Limit{Source: at, Max: r.maximum(o.Need("max", "10")), Cost: r.increment(o.Get("increment"))}
		l.Message, _ = r.Text(o.Get("on_deny"))
		name := cmp.Or(r.counterName(o.Get("counter")), unnamedCounter(e, l))
		l.Counter = newCounter(r.policy.ID, r.scope(o.Get("scope")), name, r.window(o.Need("window", "minute")))
		e.Limits = append(e.Limits, l)
	}
}

// unnamedCounter names a counter by its entry and its cost, so that it keeps its usage when limits
// are reordered or reworded. The leading slash sets it apart from every given name.
func unnamedCounter(e *Entry, l *Limit) string {
	name := e.Pointer
	if e.Tools.MatchesAll() {
		name = "/all_tools"
	}
	if l.Cost != counters.One {
		name = name.To(l.Cost.String())
	}
	return string(name)
}

func (r reader) counterName(n *document.Node) string {
	name := r.Name(n)
	if strings.HasPrefix(name, "/") || len(name) > MaxName {
		r.Errorf(n.Position, "a counter's name has at most %d bytes and does not start with /", MaxName)
	}
	return name
}

func (r reader) scope(n *document.Node) counters.Scope {
	return cmp.Or(document.Choice(r.File, n, "scope",
		counters.ScopeSession, counters.ScopeGrant, counters.ScopePolicy, counters.ScopeServer, counters.ScopeGlobal,
	), counters.ScopeGrant)
}

func (r reader) window(n *document.Node) time.Duration {
	window, ok := r.Duration(n)
	if ok && (window < counters.MinWindow || window > counters.MaxWindow || window%time.Second != 0) {
		r.Errorf(n.Position, "a window is a whole number of seconds, from 1 second to 366 days")
	}
	return window
}

// amount returns a number rounded down and up to thousandths.
func (r reader) amount(n *document.Node, what string) (floor, ceiling counters.Amount) {
	number, ok := r.Number(n)
	if !ok {
		return 0, 0
	}
	low, high := number.Thousandths()
	if number.Sign() < 0 || counters.Amount(high) > counters.MaxAmount {
		r.Errorf(n.Position, "%s must be from 0 to %v", what, counters.MaxAmount)
		return 0, 0
	}
	return counters.Amount(low), counters.Amount(high)
}

func (r reader) maximum(n *document.Node) counters.Amount {
	floor, _ := r.amount(n, "max")
	return floor
}

func (r reader) increment(n *document.Node) counters.Amount {
	if n == nil {
		return counters.One
	}
	_, ceiling := r.amount(n, "increment")
	return ceiling
}
