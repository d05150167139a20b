package counters

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAmountString(t *testing.T) {
	for amount, want := range map[Amount]string{
		0: "0", 1: "0.001", 990: "0.99", 10 * One: "10", 10_500: "10.5", -500: "-0.5",
		MaxAmount - 1: "999999999999.999", MaxAmount: "1000000000000",
	} {
		if got := amount.String(); got != want {
			t.Errorf("%d thousandths: got %q, want %q", int64(amount), got, want)
		}
	}
}

func TestAmountOf(t *testing.T) {
	for units, want := range map[float64]Amount{
		0: 0, 5e-324: 1, 0.0004: 1, 0.0011: 2, 1.1: 1100, 2.007: 2007, 1.005: 1005, 0.30000000000000004: 301, 1e12: MaxAmount,
	} {
		if got, err := AmountOf(units); got != want || err != nil {
			t.Errorf("%v: got %v and error %v, want %v", units, got, err, want)
		}
	}
	for _, units := range []float64{-5e-324, -1, 1e12 + 0.001, math.NaN(), math.Inf(1), math.Inf(-1)} {
		if got, err := AmountOf(units); err == nil {
			t.Errorf("%v: got %v, want an error", units, got)
		}
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 10_000 {
		want := Amount(r.Int64N(int64(MaxAmount)) >> r.IntN(50))
		if got, err := AmountOf(want.Float64()); got != want || err != nil {
			t.Fatalf("%v came back as %v, with error %v", want, got, err)
		}
	}
}
