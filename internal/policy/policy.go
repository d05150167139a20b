// Package policy reads policy files and compiles them into the rules for each tool.
package policy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/policy/condition"
	"github.com/tollgate/tollgate/internal/policy/schema"
)

// DefaultName is the name of a policy that is given as a single file.
const DefaultName = "default"

// Policy is a compiled policy file. It never changes.
type Policy struct {
	Name         string
	ID           string // what its counters are kept under
	Digest       string
	Description  string
	DefaultAllow bool
	Shadow       bool // nothing in it is enforced
	// Entries holds what the file says, in its order.
	Entries []*Entry

	index
	limits    []*Limit                         // of all entries
	maxima    map[counters.Key]counters.Amount // the smallest on each counter
	byCounter map[string][]*Limit
	attrs     map[string]bool // that it reads; folded, since a key in another case changes a verdict too
	allAttrs  bool
	wordOnce  sync.Once
	wording   map[Pointer]string
	afters    []*After
}

// Source is where something stands in a policy file.
type Source struct {
	Pointer Pointer
	document.Position
}

// Pointer is a JSON Pointer (RFC 6901).
type Pointer string

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// To returns the pointer to a child.
func (p Pointer) To(key string) Pointer { return p + "/" + Pointer(pointerEscaper.Replace(key)) }

// Entry is what one place in the file says about a tool, or about all that match a pattern.
type Entry struct {
	Source
	Tools Pattern
	// Lists is whether the entry lets its tools past "default: deny".
	Lists     bool
	Hidden    *Source
	Schema    *Schema
	Allow     []*Predicate // the "when" of each rule that allows
	Require   []*Predicate
	DenyIf    []*Predicate
	ApproveIf []*Predicate
	Limits    []*Limit
}

func (e *Entry) predicates() []*Predicate {
	return slices.Concat(e.Allow, e.Require, e.DenyIf, e.ApproveIf)
}

// guards returns each "when" that narrows a requirement or a limit.
func (e *Entry) guards() []*Predicate {
	var guards []*Predicate
	for _, p := range e.Require {
		guards = append(guards, p.When)
	}
	for _, l := range e.Limits {
		guards = append(guards, l.When)
	}
	return slices.DeleteFunc(guards, func(p *Predicate) bool { return p == nil })
}

// Schema is a JSON Schema that a call's arguments must satisfy.
type Schema struct {
	Source
	*schema.Schema
}

// Predicate holds when all of its conditions and its After do, and so always if it has none.
type Predicate struct {
	Source
	Conditions []*condition.Condition
	After      *After
	Message    string
	Shadow     bool
	Timeout    time.Duration // of the approval that it asks for
	// When, if there is one, says which calls must meet a requirement.
	When *Predicate
	// Unless is the allow rules above a denial without conditions. A call that one matches is spared.
	Unless []*Predicate
}

// IsEmpty reports whether it asks nothing of a call.
func (p *Predicate) IsEmpty() bool { return len(p.Conditions) == 0 && p.After == nil }

func (p *Predicate) holdsAlways() bool { return p.IsEmpty() && len(p.Unless) == 0 }
