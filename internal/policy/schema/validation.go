package schema

import (
	"math"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/tollgate/tollgate/internal/format/args"
)

// Work is counted in bytes read. References could make it exponential, so with them it has a bound.
const (
	stepWork    = 16 // of applying one subschema to one value
	baseWork    = 20_000 * stepWork
	workPerByte = 6 * stepWork
)

// validation applies a schema to the arguments where they lie. The library's own validator needs a tree
// of them and keeps an error for every element, which takes hundreds of times their size.
type validation struct {
	subschemas subschemas
	scope      []frame
	work       int // what is left

	faults [maxFaults]fault
	count  int // of faults, those that were not kept included
	stopAt int // the count at which nothing more is looked at
	// unanswerable denies the call. Unlike a fault, no enclosing "not" or "anyOf" can undo it.
	unanswerable error
}

type frame struct {
	schema *subschema
	value  args.Value
}

// evaluated says which children of a value some keyword has looked at. It is nil unless an
// unevaluatedProperties or unevaluatedItems will ask.
type evaluated []bool

func (seen evaluated) mark(child int) {
	if seen != nil {
		seen[child] = true
	}
}

func (c *validation) stopped() bool { return c.count >= c.stopAt || c.unanswerable != nil }

func (c *validation) fail(v args.Value, why jsonschema.ErrorKind) {
	if c.count < maxFaults {
		c.faults[c.count] = fault{v, why}
	}
	c.count++
}

// spend reports whether the work may be done.
func (c *validation) spend(work int) bool {
	c.work -= work
	if c.work < 0 {
		c.unanswerable = errIntricate
	}
	return !c.stopped()
}

func (c *validation) apply(schema *jsonschema.Schema, v args.Value, seen evaluated) {
	if schema == nil || c.stopped() {
		return
	}
	if schema.Bool != nil {
		if !*schema.Bool {
			c.fail(v, &kind.FalseSchema{})
		}
		return
	}
	s := c.subschemas[schema]
	if s == nil {
		s = &subschema{Schema: schema}
	}
	if c.isCycle(schema, v) {
		c.fail(v, plain("the schema's references form a cycle"))
		return
	}
	if !c.checkValue(s, v) || !c.spend(stepWork) {
		return
	}
	c.scope = append(c.scope, frame{s, v})
	if s.Ref != nil && s.DraftVersion < 2019 { // which hides the keywords beside it
		c.apply(s.Ref, v, seen)
	} else {
		c.applyKeywords(s, v, seen)
	}
	c.scope = c.scope[:len(c.scope)-1]
}

func (c *validation) isCycle(schema *jsonschema.Schema, v args.Value) bool {
	for i := len(c.scope) - 1; i >= 0 && c.scope[i].value == v; i-- {
		if c.scope[i].schema.Schema == schema {
			return true
		}
	}
	return false
}

func (c *validation) applyKeywords(s *subschema, v args.Value, outer evaluated) {
	var rest *jsonschema.Schema
	switch v.Kind() {
	case args.Object:
		rest = s.UnevaluatedProperties
	case args.List:
		rest = s.UnevaluatedItems
	default:
	}
	seen := outer
	if rest != nil {
		seen = make(evaluated, v.Len())
	}

	switch v.Kind() {
	case args.Object:
		c.checkObject(s, v, seen)
	case args.List:
		c.checkList(s, v, seen)
	case args.String:
		c.checkString(s, v)
	case args.Number:
		c.checkNumber(s, v)
	default:
	}
	c.applyReferences(s, v, seen)
	c.applyLogic(s, v, seen)

	if rest != nil {
		for i, child := range v.Children() {
			if !seen[i] {
				c.apply(rest, child, nil)
			}
			outer.mark(i)
		}
	}
}

func (c *validation) applyReferences(s *subschema, v args.Value, seen evaluated) {
	c.apply(s.Ref, v, seen)
	if target := s.RecursiveRef; target != nil {
		if target.RecursiveAnchor {
			target = c.outermost(target, func(s *subschema) *jsonschema.Schema {
				if s.resource.RecursiveAnchor {
					return s.Schema
				}
				return nil
			})
		}
		c.apply(target, v, seen)
	}
	if ref := s.DynamicRef; ref != nil {
		target := ref.Ref
		if ref.Anchor != "" && ref.Anchor == target.DynamicAnchor {
			target = c.outermost(target, func(s *subschema) *jsonschema.Schema { return s.resource.dynamicAnchors[ref.Anchor] })
		}
		c.apply(target, v, seen)
	}
}

// outermost returns the first target that a schema on the way here offers.
func (c *validation) outermost(fallback *jsonschema.Schema, offer func(*subschema) *jsonschema.Schema) *jsonschema.Schema {
	for _, f := range c.scope {
		if f.schema.resource == nil {
			continue
		}
		if target := offer(f.schema); target != nil {
			return target
		}
	}
	return fallback
}

func (c *validation) applyLogic(s *subschema, v args.Value, seen evaluated) {
	if s.Not != nil && c.matches(s.Not, v, nil) {
		c.fail(v, &kind.Not{})
	}
	for _, part := range s.AllOf {
		c.apply(part, v, seen)
	}
	if len(s.AnyOf) > 0 {
		enough := 1
		if seen != nil { // every branch that matches adds to it
			enough = math.MaxInt
		}
		c.choose(s.AnyOf, v, seen, enough)
	}
	if first, last := c.choose(s.OneOf, v, seen, 2); first != last {
		c.fail(v, &kind.OneOf{Subschemas: []int{first, last}})
	}
	if s.If != nil && c.matches(s.If, v, seen) {
		c.apply(s.Then, v, seen)
	} else if s.If != nil {
		c.apply(s.Else, v, seen)
	}
}

// choose tries branches until enough match, and returns the first and the last that did. If none does,
// their faults stand.
func (c *validation) choose(branches []*jsonschema.Schema, v args.Value, seen evaluated, enough int) (first, last int) {
	if c.stopped() {
		return 0, 0
	}
	before, matched := c.count, 0
	for i := 0; i < len(branches) && matched < enough; i++ {
		if c.try(branches[i], v, seen) {
			if matched == 0 {
				first = i
			}
			last = i
			matched++
		}
	}
	if matched > 0 {
		c.count = before
	}
	return first, last
}

// matches is try, and leaves no fault.
func (c *validation) matches(s *jsonschema.Schema, v args.Value, seen evaluated) bool {
	before := c.count
	matched := !c.stopped() && c.try(s, v, seen)
	c.count = before
	return matched
}

// try applies a schema up to its first fault. What it evaluated counts only if it has none.
func (c *validation) try(s *jsonschema.Schema, v args.Value, seen evaluated) bool {
	before, stopAt, own := c.count, c.stopAt, slices.Clone(seen)
	c.stopAt = before + 1
	c.spend(1 + len(seen)/stepWork)
	c.apply(s, v, own)
	c.stopAt = stopAt
	if c.count == before {
		copy(seen, own)
	}
	return c.count == before
}
