package decision

import (
	"context"
	"strings"
	"time"

	"github.com/tollgate/tollgate/counters"
)

// Warning says that a counter's usage has crossed its limit's warn_at.
type Warning struct {
	// Grant made the call. The counter may be shared with others.
	Grant string
	Key   counters.Key
	// Share is warn_at, where counters.One is all of Max.
	Share     counters.Amount
	Max, Used counters.Amount
}

// warnedPrefix starts the name of a counter that admits one warning a window, whichever replica sees the crossing.
const warnedPrefix = "/warned/"

func warnedKey(key counters.Key, share counters.Amount) counters.Key {
	key.Name = warnedPrefix + share.String() + "/" + key.Name
	return key
}

func isWarned(u counters.Usage) bool { return strings.HasPrefix(u.Key.Name, warnedPrefix) }

// appendIfCrossed adds the warning if a cost, which Used includes, took the usage across the share.
func (w Warning) appendIfCrossed(crossed []Warning, cost counters.Amount) []Warning {
	threshold := (w.Max*w.Share + counters.One - 1) / counters.One
	if w.Used < threshold || w.Used-cost >= threshold {
		return crossed
	}
	return append(crossed, w)
}

// noteCrossing looks at a call that was charged. A replay's first answer may have been lost, and its warning with it.
func (c *call) noteCrossing(limit appliedLimit, charge *counters.Charge, outcome *counters.Outcome) {
	w, cost := Warning{c.Grant, charge.Key, limit.WarnAt, charge.Max, outcome.Used[limit.charge]}, charge.Cost
	if outcome.Status == counters.Replayed {
		cost = w.Used
	}
	c.crossed = w.appendIfCrossed(c.crossed, cost)
}

// warn gives each warning that was not given in its window. One for which the store does not answer in time is lost.
func (e *Engine) warn(ctx context.Context, crossed []Warning, deadline time.Time) {
	if len(crossed) == 0 || e.opts.OnWarning == nil {
		return
	}
	claims := make([]counters.Call, len(crossed))
	for i, w := range crossed {
		claim := counters.Charge{Key: warnedKey(w.Key, w.Share), Cost: counters.One, Max: counters.One}
		claims[i] = counters.Call{Grant: w.Grant, Charges: []counters.Charge{claim}, Deadline: deadline}
	}
	for next, failed := 0, false; next < len(claims) && !failed; {
		for _, answer := range e.opts.Store.ChargeBatch(ctx, claims[next:]) {
			if answer.Outcome.Status == counters.Allowed {
				e.opts.OnWarning(ctx, crossed[next])
			}
			next, failed = next+1, failed || answer.Err != nil
		}
	}
}
