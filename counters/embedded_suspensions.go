package counters

import (
	"context"
	"math"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

var suspensionTable = kv.NewTable[*suspension]("suspension", true)

type suspension struct{ Suspension }

// Expiry is rounded up; At decides to the nanosecond.
func (s *suspension) Expiry() micros {
	if s.Duration == 0 {
		return math.MaxInt64
	}
	return micros(s.Since.Add(s.Duration).UnixMicro()) + 1
}

func suspensionOf(tx *kv.Tx, grant string) (Suspension, bool) {
	if s, ok := suspensionTable.Row(tx, grant).Get(); ok {
		return s.At(tx.Time())
	}
	return Suspension{}, false
}

func (s *embedded) Suspend(ctx context.Context, request SuspendRequest) (made Suspension, err error) {
	if err := request.Validate(); err != nil {
		return Suspension{}, err
	}
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		made = Suspension{request, tx.Time(), request.Duration}
		suspensionTable.Row(tx, request.Grant).Put(&suspension{made})
	})
	return made, err
}

func (s *embedded) Resume(ctx context.Context, grant string) (was bool, err error) {
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		_, was = suspensionOf(tx, grant)
		suspensionTable.Row(tx, grant).Delete()
	})
	return was, err
}

// Suspended, like Suspensions, has no way to return a backend's failure. Ping reports it.
func (s *embedded) Suspended(ctx context.Context, grant string) (found Suspension, ok bool) {
	_ = s.db.View(ctx, func(tx *kv.Tx) { found, ok = suspensionOf(tx, grant) })
	return found, ok
}

func (s *embedded) Suspensions(ctx context.Context) (all []Suspension) {
	_ = s.db.View(ctx, func(tx *kv.Tx) {
		found, _ := suspensionTable.Row(tx).List("", math.MaxInt, func(*suspension) bool { return true })
		for _, stored := range found {
			if current, inForce := stored.At(tx.Time()); inForce {
				all = append(all, current)
			}
		}
	})
	return all
}
