package console

import (
	"slices"
	"time"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
)

// chart is stacked bars, each one unit wide, in a picture that is 100 high.
type chart struct {
	Bars            []bar
	Allowed, Denied uint64
	Peak            uint64 // of a bar
}

type bar struct {
	Start           time.Time
	Allowed, Denied uint64
	// The denied calls stand on the allowed ones.
	AllowedTop, AllowedHeight, DeniedTop, DeniedHeight float64
}

func newChart(minutes []*tollgatev1.TrafficMinute, perBar int) chart {
	var c chart
	for some := range slices.Chunk(minutes, perBar) {
		b := bar{Start: some[0].GetStart().AsTime()}
		for _, m := range some {
			b.Allowed, b.Denied = b.Allowed+m.GetAllowed(), b.Denied+m.GetDenied()
		}
		c.Bars, c.Peak = append(c.Bars, b), max(c.Peak, b.Allowed+b.Denied)
		c.Allowed, c.Denied = c.Allowed+b.Allowed, c.Denied+b.Denied
	}
	height := func(calls uint64) float64 {
		if calls == 0 {
			return 0
		}
		return float64(max(calls*98/c.Peak, 1)) // one call beside thousands still shows
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		b.AllowedHeight, b.DeniedHeight = height(b.Allowed), height(b.Denied)
		b.AllowedTop, b.DeniedTop = 100-b.AllowedHeight, 100-b.AllowedHeight-b.DeniedHeight
	}
	return c
}
