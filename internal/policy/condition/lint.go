package condition

import (
	"regexp/syntax"
	"slices"
)

// Anchored reports whether a regex is tied to the start of the text, or to its end, in every
// alternative. It is true of any other operator.
func (c *Condition) Anchored() bool {
	if c.pattern == nil {
		return true
	}
	re, err := syntax.Parse(c.pattern.String(), syntax.Perl)
	return err == nil && (anchored(re, syntax.OpBeginText) || anchored(re, syntax.OpEndText))
}

func anchored(re *syntax.Regexp, anchor syntax.Op) bool {
	switch re.Op {
	case syntax.OpAlternate:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !anchored(sub, anchor) })
	case syntax.OpConcat, syntax.OpCapture:
		if anchor == syntax.OpBeginText {
			return anchored(re.Sub[0], anchor)
		}
		return anchored(re.Sub[len(re.Sub)-1], anchor)
	default:
		return re.Op == anchor
	}
}

// AsksPresence reports whether the condition is about an argument being there at all, or being a
// flag that is on. Leaving such an argument out evades nothing.
func (c *Condition) AsksPresence() bool {
	return c.Op == Exists || c.Op == Eq && c.values.bools["true"]
}

// Impossible reports whether the conditions evidently cannot all hold. It misses subtle cases, and
// never reports a false one.
func Impossible(conditions []*Condition) bool {
	const lookedAt = 32 // pairs are compared
	conditions = conditions[:min(len(conditions), lookedAt)]
	for i, a := range conditions {
		if a.Path.Fans() {
			continue
		}
		if a.Op == In && a.values.empty() {
			return true
		}
		for _, b := range conditions[:i] {
			if slices.Equal(a.Path, b.Path) && (a.ifMissing != b.ifMissing || excludes(a, b) || excludes(b, a)) {
				return true
			}
		}
	}
	return false
}

func excludes(a, b *Condition) bool {
	switch {
	case (a.Op == Lt || a.Op == Lte) && (b.Op == Gt || b.Op == Gte):
		order := b.bound.Cmp(a.bound)
		return !a.Op.orders(order) || order == 0 && b.Op == Gt
	case (a.Op == Eq || a.Op == In) && b.values != nil:
		shared, own := a.values.compareTo(b.values)
		if b.Op == Eq || b.Op == In {
			return shared == 0
		}
		return shared == own
	default:
		return false
	}
}

// compareTo counts the set's spellings, and those of them that the other set has too.
func (s *valueSet) compareTo(other *valueSet) (shared, own int) {
	for _, pair := range [][2]map[string]bool{{s.strings, other.strings}, {s.numbers, other.numbers}, {s.bools, other.bools}} {
		for member := range pair[0] {
			own++
			if _, ok := pair[1][member]; ok {
				shared++
			}
		}
	}
	return shared, own
}
