package counters

import (
	"cmp"
	"context"
	"math"

	"github.com/tollgate/tollgate/counters/internal/kv"
	"github.com/tollgate/tollgate/internal/format/glob"
)

var (
	suspensionTable = kv.NewTable[*suspension]("suspension", true)
	patternTable    = kv.NewTable[*suspension]("pattern", true)
)

type suspension struct {
	Suspension
	Pattern glob.Pattern // its GrantPattern, parsed
}

// Expiry is rounded up; At decides to the nanosecond.
func (s *suspension) Expiry() micros {
	if s.Duration == 0 {
		return math.MaxInt64
	}
	return micros(s.Since.Add(s.Duration).UnixMicro()) + 1
}

func suspensionIn(tx *kv.Tx, table *kv.Table[*suspension], name string) (Suspension, bool) {
	if s, ok := table.Row(tx, name).Get(); ok {
		return s.At(tx.Time())
	}
	return Suspension{}, false
}

// suspensionsIn returns those that are in force.
func suspensionsIn(tx *kv.Tx, table *kv.Table[*suspension]) []*suspension {
	found, _ := table.Row(tx).List("", math.MaxInt, func(s *suspension) bool {
		_, inForce := s.At(tx.Time())
		return inForce
	})
	return found
}

func (s *embedded) Suspend(ctx context.Context, request SuspendRequest) (made Suspension, err error) {
	if err := request.Validate(); err != nil {
		return Suspension{}, err
	}
	s.overridden.Store(true)
	var refusal error
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		row := suspensionTable.Row(tx, request.Grant)
		if pattern := request.GrantPattern; pattern != "" {
			if _, replaces := suspensionIn(tx, patternTable, pattern); !replaces && len(suspensionsIn(tx, patternTable)) >= MaxSuspendedPatterns {
				refusal = ErrTooManyPatterns
				return
			}
			row = patternTable.Row(tx, pattern)
		}
		made = Suspension{request, tx.Time(), request.Duration}
		row.Put(&suspension{made, glob.Parse(request.GrantPattern)})
	})
	return made, cmp.Or(err, refusal)
}

func (s *embedded) Resume(ctx context.Context, grant string) (bool, error) {
	return s.resume(ctx, suspensionTable, grant)
}

func (s *embedded) ResumePattern(ctx context.Context, pattern string) (bool, error) {
	return s.resume(ctx, patternTable, pattern)
}

func (s *embedded) resume(ctx context.Context, table *kv.Table[*suspension], name string) (was bool, err error) {
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		_, was = suspensionIn(tx, table, name)
		table.Row(tx, name).Delete()
	})
	return was, err
}

func suspensionOf(tx *kv.Tx, grant string) (longest *Suspension) {
	if own, ok := suspensionIn(tx, suspensionTable, grant); ok {
		longest = &own
	}
	for _, stored := range suspensionsIn(tx, patternTable) {
		other, _ := stored.At(tx.Time())
		if stored.Pattern.Matches(grant) && (longest == nil || cmp.Or(other.Remaining, Never) > cmp.Or(longest.Remaining, Never)) {
			longest = new(other)
		}
	}
	return longest
}

// Suspended, like Suspensions and Boosts, has no way to return a backend's failure. Ping reports it.
func (s *embedded) Suspended(ctx context.Context, grant string) (Suspension, bool) {
	if found, _ := s.Overrides(ctx, grant); found.Suspension != nil {
		return *found.Suspension, true
	}
	return Suspension{}, false
}

func (s *embedded) Suspensions(ctx context.Context) (all []Suspension) {
	_ = s.db.View(ctx, func(tx *kv.Tx) {
		for _, stored := range append(suspensionsIn(tx, suspensionTable), suspensionsIn(tx, patternTable)...) {
			current, _ := stored.At(tx.Time())
			all = append(all, current)
		}
	})
	return all
}
