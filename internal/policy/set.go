package policy

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/policy/condition"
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
	policy         *Policy
	tenant, server string
}

func newSet(policies ...*Policy) *Set {
	return &Set{Policies: policies, profiled: map[profile]bool{}, tokens: map[[sha256.Size]byte]string{}}
}

func (s *Set) bind(b *Binding) {
	s.Bindings = append(s.Bindings, b)
	s.byGrant.add(b.Grant, b)
	if p := (profile{b.Policy, b.Tenant, b.Server.String()}); b.Maxima != nil || !s.profiled[p] {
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

// GrantOf returns the grant whose token has this hash, or nothing.
func (s *Set) GrantOf(hash [sha256.Size]byte) string { return s.tokens[hash] }

// HasTokens reports whether any grant has a token.
func (s *Set) HasTokens() bool { return len(s.tokens) > 0 }

// LongestWindow is zero if there are no limits.
func (s *Set) LongestWindow() (longest time.Duration) {
	for _, p := range s.Policies {
		for counter := range p.maxima {
			longest = max(longest, counter.Window)
		}
	}
	return longest
}

// bindingsOf returns the entries under which a call can reach a counter.
func (s *Set) bindingsOf(key counters.Key) []*Binding {
	bindings := s.profiles
	if key.Grant != "" {
		bindings = s.byGrant.matching(key.Grant)
	}
	_, perServer := ByValues(key.By)[byServer]
	perServer = perServer || key.Scope == counters.ScopeServer
	var reaching []*Binding
	for _, b := range bindings {
		if perServer && !b.Server.Matches(key.Server) {
			continue
		}
		if b.Policy != nil && (key.Scope != counters.ScopeTenant || key.Tenant == b.Tenant) {
			reaching = append(reaching, b)
		}
		if key.Grant != "" && (perServer || b.Server.MatchesAll()) {
			break // the first match wins
		}
	}
	return reaching
}

// Max returns the smallest maximum in force on a counter, if any limit uses it.
func (s *Set) Max(key counters.Key) (least counters.Amount, found bool) {
	counter := counterOf(key)
	for _, b := range s.bindingsOf(key) {
		if limit, ok := b.Policy.maxima[counter]; ok {
			if limit = b.max(key.Name, limit); !found || limit < least {
				least, found = limit, true
			}
		}
	}
	return least, found
}

// KeysOf returns every counter of one grant that a filter can select, in a fixed order. It fails if
// their keys depend on sessions, servers or arguments that only the store knows.
func (s *Set) KeysOf(filter counters.Filter) (keys []counters.Key, complete bool) {
	seen, call := map[counters.Key]bool{}, condition.Input{Grant: filter.Grant, Session: filter.Session, Server: filter.Server}
	unknown := func(d Dimension) bool { return d.Name != byGrant && (d.Name != byServer || filter.Server == "") }
	for _, b := range s.byGrant.matching(filter.Grant) {
		if b.Policy == nil {
			continue
		}
		for _, e := range b.Policy.Entries {
			for _, l := range e.Limits {
				key := l.ownedKey(b, &call)
				if !filter.Matches(key) {
					continue
				}
				if key.Scope == counters.ScopeSession && filter.Session == "" || key.Scope == counters.ScopeServer && filter.Server == "" ||
					slices.ContainsFunc(l.By, unknown) {
					return nil, false
				}
				key.By, _ = l.byValues(&call)
				if !seen[key] {
					seen[key], keys = true, append(keys, key)
				}
			}
		}
	}
	return keys, true
}
