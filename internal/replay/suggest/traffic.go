// Package suggest writes a policy from the calls in decision logs.
package suggest

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gammazero/deque"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/events"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy"
)

// These bound the memory, however long the logs are.
const (
	maxTools   = 10_000  // counting each spelling
	maxPairs   = 250_000 // of a grant and a tool
	maxWaiting = 250_000 // calls that may yet be refunded; an older one counts as kept, which can only raise a limit
)

// Traffic is what the logs have shown so far. The zero value is empty.
type Traffic struct {
	first, last time.Time
	all         tool             // every call
	tools       map[string]*tool // by loosened name
	spellings   map[string]*spelling
	pairs       int

	waiting    deque.Deque[step]
	refundable map[request]*call
}

// tool is the use of the names that a server may take for one tool.
type tool struct {
	spellings []*spelling
	byGrant   map[string]*usage
}

type spelling struct {
	name  string
	tool  *tool
	calls int
}

type request struct{ grant, id string }

// call is an allowed call.
type call struct {
	request
	at       time.Time
	spelling *spelling
	usages   [2]*usage // of its tool, and of all tools
	refunded bool
}

// step is a call or its refund. Steps wait until it is known which calls were refunded.
type step struct {
	*call
	refundAt time.Time
}

// Add takes the next event, in the order of time.
func (t *Traffic) Add(e events.Event) error {
	if t.tools == nil {
		t.tools, t.spellings, t.refundable = map[string]*tool{}, map[string]*spelling{}, map[request]*call{}
	}
	for t.waiting.Len() >= maxWaiting || t.waiting.Len() > 0 && e.Time.Sub(t.waiting.Front().at) >= decision.DefaultRequestTTL {
		t.count(t.waiting.PopFront())
	}
	switch {
	case e.Kind == events.Refund:
		t.refund(request{e.Action.Grant, e.Action.RequestID}, e.Time)
	case e.Kind == events.Check && !e.Decision.DryRun && !e.Decision.IsRateLimit():
		t.first, t.last = cmp.Or(t.first, e.Time), e.Time
		if e.Decision.Verdict == decision.Allow && !e.Decision.Replayed {
			return t.allow(e.Decision, e.Time)
		}
	}
	return nil
}

func (t *Traffic) refund(r request, at time.Time) {
	if c := t.refundable[r]; c != nil && !c.refunded {
		c.refunded = true
		t.waiting.PushBack(step{c, at})
	}
}

func (t *Traffic) allow(d *events.Decision, at time.Time) error {
	s := t.spelling(d.Tool)
	if len(t.spellings) > maxTools {
		return fmt.Errorf("the logs have more than the limit of %d tools, the last from grant %s; filter out a grant that makes names up",
			maxTools, document.Quote(d.Grant))
	}
	if s.tool.byGrant[d.Grant] == nil {
		t.pairs++
	}
	if t.pairs > maxPairs {
		return fmt.Errorf("the logs have more than the limit of %d pairs of a grant and a tool; filter them by policy or server", maxPairs)
	}
	c := &call{request: request{d.Grant, d.RequestID}, at: at, spelling: s, usages: [2]*usage{s.tool.usage(d.Grant), t.all.usage(d.Grant)}}
	if c.id != "" {
		t.refundable[c.request] = c
	}
	t.waiting.PushBack(step{call: c})
	return nil
}

func (t *Traffic) spelling(name string) *spelling {
	if t.spellings[name] == nil {
		loose := policy.Loosen(name)
		if t.tools[loose] == nil {
			t.tools[loose] = &tool{}
		}
		s := &spelling{name: name, tool: t.tools[loose]}
		t.spellings[name], s.tool.spellings = s, append(s.tool.spellings, s)
	}
	return t.spellings[name]
}

func (t *tool) usage(grant string) *usage {
	if t.byGrant == nil {
		t.byGrant = map[string]*usage{}
	}
	if t.byGrant[grant] == nil {
		t.byGrant[grant] = &usage{grant: grant}
	}
	return t.byGrant[grant]
}

// count applies a step. A call that was refunded sets no peak, but until its refund it takes room that others must not need.
func (t *Traffic) count(s step) {
	if !s.refundAt.IsZero() {
		for _, u := range s.usages {
			u.refund(s.at, s.refundAt)
		}
		return
	}
	if t.refundable[s.request] == s.call {
		delete(t.refundable, s.request)
	}
	if !s.refunded {
		s.spelling.calls++
	}
	for _, u := range s.usages {
		u.add(s.at, !s.refunded)
	}
}
