package policy

import "slices"

// patternIndex finds the patterns that match a name by their fixed start or end, so that only those
// like "*x*" are tried one by one. The zero value is empty.
type patternIndex[T any] struct {
	patterns       []Pattern
	values         []T
	byStart, byEnd affixes
}

type affixes struct {
	patterns map[string][]int
	lengths  []int
}

func (a *affixes) add(affix string, pattern int) {
	if a.patterns == nil {
		a.patterns = map[string][]int{}
	}
	a.patterns[affix] = append(a.patterns[affix], pattern)
	if !slices.Contains(a.lengths, len(affix)) {
		a.lengths = append(a.lengths, len(affix))
	}
}

func (x *patternIndex[T]) add(p Pattern, value T) {
	if start, end := p[0], p[len(p)-1]; len(start) >= len(end) {
		x.byStart.add(start, len(x.patterns))
	} else {
		x.byEnd.add(end, len(x.patterns))
	}
	x.patterns, x.values = append(x.patterns, p), append(x.values, value)
}

// matching returns the values of the patterns that match, in the order in which they were added.
func (x *patternIndex[T]) matching(name string) []T {
	candidates := make([]int, 0, 8)
	for _, n := range x.byStart.lengths {
		if n <= len(name) {
			candidates = append(candidates, x.byStart.patterns[name[:n]]...)
		}
	}
	for _, n := range x.byEnd.lengths {
		if n <= len(name) {
			candidates = append(candidates, x.byEnd.patterns[name[len(name)-n:]]...)
		}
	}
	slices.Sort(candidates)
	var values []T
	for _, i := range candidates {
		if x.patterns[i].Matches(name) {
			values = append(values, x.values[i])
		}
	}
	return values
}
