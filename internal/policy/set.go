package policy

import (
	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/document"
)

// Set is every policy in force. It never changes.
type Set struct {
	Policies []*Policy

	maxima map[counters.Key]counters.Amount
}

// Load reads a policy file. The set is nil if any problem is an error.
func Load(path string) (*Set, document.Problems) { return single(document.Read(path)) }

// Parse is Load for a file that is already in memory. The path only labels the problems.
func Parse(path string, data []byte) (*Set, document.Problems) {
	return single(document.Parse(path, data))
}

func single(f *document.File) (*Set, document.Problems) {
	p := read(f, DefaultName)
	if f.Failed() {
		return nil, f.Problems()
	}
	s := &Set{Policies: []*Policy{p}, maxima: map[counters.Key]counters.Amount{}}
	for _, e := range p.Entries {
		for _, l := range e.Limits {
			if least, ok := s.maxima[l.Counter]; !ok || l.Max < least {
				s.maxima[l.Counter] = l.Max
			}
		}
	}
	return s, f.Problems()
}

// Max returns the smallest maximum in force on a counter, if any limit uses it.
func (s *Set) Max(key counters.Key) (counters.Amount, bool) {
	least, ok := s.maxima[CounterOf(key)]
	return least, ok
}
