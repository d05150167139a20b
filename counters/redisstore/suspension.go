package redisstore

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/counters/redisstore/internal/scripts"
	"github.com/tollgate/tollgate/internal/format/glob"
)

// The control table's entries that stop grants. A release that does not know a kind passes over it.
const (
	suspendedGrant   controlKind = "g"
	suspendedPattern controlKind = "p"
)

// pattern is a suspended pattern, parsed once for all calls.
type pattern struct {
	glob.Pattern
	field string
}

func patternsIn(entries *controlEntries) (patterns []pattern) {
	for field := range suspendedPattern.in(entries) {
		patterns = append(patterns, pattern{glob.Parse(strings.TrimPrefix(field, suspendedPattern.field(""))), field})
	}
	return patterns
}

// Suspend implements counters.Store.
func (s *Store) Suspend(ctx context.Context, r counters.SuspendRequest) (counters.Suspension, error) {
	if err := r.Validate(); err != nil {
		return counters.Suspension{}, err
	}
	field := suspendedGrant.field(r.Grant)
	if r.GrantPattern != "" {
		field = suspendedPattern.field(r.GrantPattern)
		s.controls.counting.Lock()
		defer s.controls.counting.Unlock()
		if s.patternsBesides(ctx, field) >= counters.MaxSuspendedPatterns {
			return counters.Suspension{}, counters.ErrTooManyPatterns
		}
	}
	change := scripts.SetControl(s.keys, field, r.Duration, scripts.SuspensionDetails{Reason: r.Reason, By: r.By})
	if err := s.changeControl(ctx, field, change); err != nil {
		return counters.Suspension{}, err
	}
	_, value := change.Answer()
	return counters.Suspension{SuspendRequest: r, Since: scripts.ParseControl(value).Since, Remaining: r.Duration}, nil
}

// patternsBesides counts the other patterns in force, in a fresh copy. A script could only count them by reading the
// whole table, so replicas that add one at the same moment may each take the last place.
func (s *Store) patternsBesides(ctx context.Context, field string) (count int) {
	s.knownControls(ctx)
	s.pollControls()
	known := s.knownControls(ctx)
	for _, p := range known.patterns {
		if _, inForce := s.suspension(known, p.field); inForce && p.field != field {
			count++
		}
	}
	return count
}

// Resume implements counters.Store.
func (s *Store) Resume(ctx context.Context, grant string) (bool, error) {
	return s.clearControl(ctx, suspendedGrant.field(grant))
}

// ResumePattern implements counters.Store.
func (s *Store) ResumePattern(ctx context.Context, pattern string) (bool, error) {
	return s.clearControl(ctx, suspendedPattern.field(pattern))
}

// Suspended implements counters.Store.
func (s *Store) Suspended(ctx context.Context, grant string) (counters.Suspension, bool) {
	return s.suspensionOf(s.knownControls(ctx), grant)
}

// suspensionOf returns the one that lasts longest.
func (s *Store) suspensionOf(known *controls, grant string) (counters.Suspension, bool) {
	found, ok := s.suspension(known, suspendedGrant.field(grant))
	for _, p := range known.patterns {
		if !p.Matches(grant) {
			continue
		}
		other, inForce := s.suspension(known, p.field)
		if inForce && (!ok || cmp.Or(other.Remaining, counters.Never) > cmp.Or(found.Remaining, counters.Never)) {
			found, ok = other, true
		}
	}
	return found, ok
}

// Suspensions implements counters.Store.
func (s *Store) Suspensions(ctx context.Context) (all []counters.Suspension) {
	known := s.knownControls(ctx)
	for _, field := range known.entries.Keys() {
		if suspension, inForce := s.suspension(known, field); inForce {
			all = append(all, suspension)
		}
	}
	return all
}

// suspension takes an entry in an unknown format for one without end.
func (s *Store) suspension(known *controls, field string) (counters.Suspension, bool) {
	entry, ok := known.entries.Get(field)
	if !ok {
		return counters.Suspension{}, false
	}
	var details scripts.SuspensionDetails
	if json.Unmarshal([]byte(entry.Details), &details) != nil {
		entry, details.Reason = scripts.Control{}, counters.ErrUnreadable.Error()
	}
	request := counters.SuspendRequest{Reason: details.Reason, By: details.By, Duration: entry.Duration}
	switch kind, name, _ := strings.Cut(field, ":"); controlKind(kind) {
	case suspendedGrant:
		request.Grant = strings.Clone(name) // or every call's field would be made on the heap
	case suspendedPattern:
		request.GrantPattern = strings.Clone(name)
	default:
		return counters.Suspension{}, false
	}
	return counters.Suspension{SuspendRequest: request, Since: entry.Since}.At(s.now(known))
}
