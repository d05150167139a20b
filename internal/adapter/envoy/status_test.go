package envoy

import (
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

func TestAStatusDescribesCalendarAndConcurrentLimits(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, time.February, 28, 22, 0, 0, 0, time.UTC)
	for unit, limit := range map[string]decision.Limit{
		"MONTH":   {Window: counters.Month.Window(), Calendar: counters.Calendar{Period: counters.Month, Zone: "Europe/Berlin"}},
		"UNKNOWN": {Window: time.Hour, Concurrent: true},
	} {
		status := statusOf(&decision.Result{Limits: []decision.Limit{limit}}, now)
		if status.GetCurrentLimit().GetUnit().String() != unit || status.GetDurationUntilReset().AsDuration() != time.Hour {
			t.Errorf("got %v, want the unit %s and a reset in an hour", status, unit)
		}
	}
}
