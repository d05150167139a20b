package decision_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

func TestMaxCountersHasADefaultAndCanBeLifted(t *testing.T) {
	var limits []string
	for i := range counters.MaxCharges {
		limits = append(limits, fmt.Sprintf("{counter: c%d, max: 9, window: day, scope: session}", i))
	}
	policies := parse(t, "{default: deny, tools: {t: {limits: ["+strings.Join(limits, ", ")+"]}}}")
	store := counters.NewMemory(counters.MemoryOptions{})
	capped := &fixture{t: t, Engine: decision.New(policies, decision.Options{Store: store, OnStoreError: decision.Allow})}
	for i := range 100_000 / counters.MaxCharges {
		capped.want("", decision.Request{Tool: "t", Grant: "a", Session: strconv.Itoa(i)})
	}
	another := decision.Request{Tool: "t", Grant: "a", Session: "another"}
	if got := capped.want(decision.ReasonTooManyCounters, another); got.Rule != "/tools/t/limits/0" || got.RetryAfter != 0 || got.Cause != nil {
		t.Errorf("got %+v", got)
	}
	lifted := &fixture{t: t, Engine: decision.New(policies, decision.Options{Store: store, MaxCounters: -1})}
	lifted.want("", another)
}
