package policy

import (
	"crypto/sha256"
	"slices"

	"github.com/tollgate/tollgate/counters"
)

// Set is every policy in force, and who gets which. It never changes.
type Set struct {
	Policies     []*Policy // by name
	Bindings     []*Binding
	GrantsDigest string // empty for a single file

	byGrant patternIndex[*Binding]
	// profiles stands for all bindings when a shared counter's max is looked for.
	profiles []*Binding
	profiled map[profile]bool
	tokens   map[[sha256.Size]byte]string
}

type profile struct {
	policy *Policy
	tenant string
}

func newSet(policies ...*Policy) *Set {
	return &Set{Policies: policies, profiled: map[profile]bool{}, tokens: map[[sha256.Size]byte]string{}}
}

func (s *Set) bind(b *Binding) {
	s.Bindings = append(s.Bindings, b)
	s.byGrant.add(b.Grant, b)
	if p := (profile{b.Policy, b.Tenant}); b.Maxima != nil || !s.profiled[p] {
		s.profiles = append(s.profiles, b)
		s.profiled[p] = s.profiled[p] || b.Maxima == nil
	}
}

// Binding returns the first entry that matches, or nil.
func (s *Set) Binding(grant, server string) *Binding {
	if s.GrantsDigest == "" {
		return s.Bindings[0]
	}
	for _, b := range s.byGrant.matching(grant) {
		if b.Server.Matches(server) {
			return b
		}
	}
	return nil
}

// bindingsOf returns the entries that a grant can meet on one server or another.
func (s *Set) bindingsOf(grant string) []*Binding {
	bindings := s.byGrant.matching(grant)
	if last := slices.IndexFunc(bindings, func(b *Binding) bool { return b.Server.MatchesAll() }); last >= 0 {
		return bindings[:last+1]
	}
	return bindings
}

// Max returns the smallest maximum in force on a counter, if any limit uses it.
func (s *Set) Max(key counters.Key) (least counters.Amount, found bool) {
	bindings, counter := s.profiles, counterOf(key)
	if key.Grant != "" {
		bindings = s.bindingsOf(key.Grant)
	}
	for _, b := range bindings {
		if b.Policy == nil || key.Scope == counters.ScopeTenant && key.Tenant != b.Tenant {
			continue
		}
		if limit, ok := b.Policy.maxima[counter]; ok {
			if limit = b.max(key.Name, limit); !found || limit < least {
				least, found = limit, true
			}
		}
	}
	return least, found
}
