package scripts

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/tollgate/tollgate/counters"
)

// Cap lets a call pass only if its grant may create the counters that it needs.
type Cap struct {
	Set string
	Max int

	charges []*Charge
	refused bool
}

// Add puts a charge's counter under the cap.
func (c *Cap) Add(charge *Charge) {
	charge.capped, c.charges = true, append(c.charges, charge)
}

// Member is what stands for a counter in the set.
func Member(counter string) string {
	sum := sha256.Sum256([]byte(counter))
	return string(sum[:16])
}

// Key implements Op.
func (c *Cap) Key() string { return c.Set }

// Report implements Op. A limit that refuses the call says more.
func (c *Cap) Report(o *counters.Outcome, kept bool) {
	if !kept && c.refused && o.Status == counters.Allowed {
		o.Status = counters.TooManyCounters
	}
}

func (c *Cap) encode(b *Batch, call *Call) {
	b.calls = append(b.calls.name("cap").index(b.declare(c.Set)).numbers(int64(c.Max)), byte(len(c.charges)))
	for _, charge := range c.charges {
		place := 0
		if slices.Contains(call.Ops, Op(charge)) {
			place = b.demands.of(charge).place
		}
		b.calls = append(b.calls, Member(charge.Counter)...).numbers(cmp.Or(charge.lasts, charge.Window).Microseconds()).index(place).flag(charge.unused.Load())
	}
}

func (c *Cap) decode(a answer, _ *Call) error { //nolint:unparam // Op needs the result
	c.refused = a.number > 0
	return nil
}
