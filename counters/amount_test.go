package counters

import "testing"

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
