package decision_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/tollgate/tollgate/decision"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// RL#275
func TestUnlistedNamesLeaveNoMemory(t *testing.T) {
	const names = 20_000
	f := newFixture(t, `{default: deny, all_tools: {limits: [{max: 9, window: day}]}, tools: {"put_*": {rate_limit: 1/day}}}`)
	before := liveHeap()
	for i := range names {
		id := strconv.Itoa(i)
		f.want(decision.ReasonNotListed, decision.Request{Tool: []string{"get_", "put_"}[i%2] + id, Grant: id})
	}
	if grown := liveHeap() - before; grown > 8*names {
		t.Errorf("%d names left %d bytes", names, grown)
	}
	if page, err := f.ListCounters(t.Context(), decision.CounterQuery{}); err != nil || len(page.Counters) > 0 {
		t.Errorf("counters = %+v, %v", page.Counters, err)
	}
}
