package policy

import (
	"time"

	"github.com/tollgate/tollgate/counters"
)

// Limit caps what may be spent on a counter in any window.
type Limit struct {
	Source
	// Counter is the part of the key that is the same for every call.
	Counter counters.Key
	Max     counters.Amount
	Cost    counters.Amount
	Message string
}

// Caller is who makes a call, and where.
type Caller struct{ Grant, Session, Server string }

// Key returns the counter that a caller's call is charged to.
func (l *Limit) Key(c *Caller) counters.Key {
	key := l.Counter
	switch key.Scope {
	case counters.ScopeSession:
		key.Grant, key.Session = c.Grant, c.Session
	case counters.ScopeGrant:
		key.Grant = c.Grant
	case counters.ScopeServer:
		key.Server = c.Server
	case counters.ScopePolicy, counters.ScopeGlobal:
	}
	return key
}

// CounterOf is the inverse of Key: it drops the parts that depend on the call.
func CounterOf(key counters.Key) counters.Key {
	return counters.Key{Scope: key.Scope, Policy: key.Policy, Name: key.Name, Window: key.Window}
}

func newCounter(policyID string, scope counters.Scope, name string, window time.Duration) counters.Key {
	key := counters.Key{Scope: scope, Name: name, Window: window}
	if scope == counters.ScopeSession || scope == counters.ScopeGrant || scope == counters.ScopePolicy {
		key.Policy = policyID
	}
	return key
}
