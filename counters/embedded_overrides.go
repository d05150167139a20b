package counters

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

var boostTable = kv.NewTable[*boost]("boost", true)

type boost struct{ Boost }

func (b *boost) Expiry() micros { return micros(b.End().UnixMicro()) }

func boostsIn(prefix kv.Row[*boost]) (boosts []Boost) {
	found, _ := prefix.List("", math.MaxInt, func(*boost) bool { return true })
	for _, b := range found {
		boosts = append(boosts, b.Boost)
	}
	return boosts
}

func (s *embedded) Boost(ctx context.Context, request BoostRequest) (made Boost, err error) {
	if err := request.Validate(); err != nil {
		return Boost{}, err
	}
	s.overridden.Store(true)
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		made = Boost{request, tx.Time()}
		row := boostTable.Row(tx, request.Grant, request.Counter)
		if request.Add == 0 {
			row.Delete()
		} else {
			row.Put(&boost{made})
		}
	})
	return made, err
}

func (s *embedded) Boosts(ctx context.Context) (all []Boost) {
	_ = s.db.View(ctx, func(tx *kv.Tx) { all = boostsIn(boostTable.Row(tx)) })
	slices.SortStableFunc(all, func(a, b Boost) int { return cmp.Compare(a.Grant, b.Grant) })
	return all
}

func (s *embedded) Overrides(ctx context.Context, grant string) (Overrides, error) {
	if !s.shared && !s.overridden.Load() {
		return Overrides{}, nil
	}
	var found Overrides
	err := s.db.View(ctx, func(tx *kv.Tx) {
		found = Overrides{suspensionOf(tx, grant), boostsIn(boostTable.Row(tx, grant, ""))}
	})
	return found, err
}
