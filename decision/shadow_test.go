package decision_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

// envoy#46390
func TestShadowRulesChangeNothingThatIsEnforced(t *testing.T) {
	const policy = `
default: deny
all_tools:
  limits:
    - {counter: all, max: 8, window: minute}
    - {counter: all, max: 2, window: minute, mode: shadow}
tools:
  a:
    require:
      - {conditions: [{path: args.n, op: lt, value: 4}]}
      - {conditions: [{path: args.n, op: lt, value: 2}], mode: shadow}
    limits:
      - {max: 6, window: minute, increment_from: args.n}
      - {max: 1, window: hour, by: args.n, mode: shadow}
  b:
    rules:
      - {rate_limit: 3/minute}
      - {action: deny, conditions: [{path: args.n, op: eq, value: 1}], mode: shadow}
      - {rate_limit: {max: 3, window: day, increment_from: args.n}, mode: shadow}
`
	now := time.Unix(2e9, 0)
	start := func(policy string) (*fixture, *flakyStore) {
		store := &flakyStore{Store: counters.NewMemory(counters.MemoryOptions{Now: func() time.Time { return now }})}
		return &fixture{t: t, Engine: decision.New(parse(t, policy), decision.Options{Store: store})}, store
	}
	with, withStore := start(policy)
	without, withoutStore := start(regexp.MustCompile(`.*mode: shadow.*\n`).ReplaceAllString(policy, ""))

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	enforced, shadowed := map[decision.Reason]bool{}, map[decision.Reason]bool{}
	for i := range 2000 {
		now = now.Add(time.Duration(random.IntN(4)) * time.Second)
		withStore.state = pick("up", "up", "up", "down", "down-for-shadow")
		withoutStore.state = withStore.state
		req := decision.Request{Tool: pick("a", "b"), Grant: pick("x", "y"), Args: fmt.Appendf(nil, `{"n": %s}`, pick("0", "1", "3", "9", "null", "[]"))}
		got, want := with.check(req), without.check(req)
		enforced[got.Reason] = true
		for _, f := range got.Shadow {
			shadowed[f.Reason] = true
		}
		got.Shadow, got.Cause, got.PolicyDigest = nil, want.Cause, want.PolicyDigest
		if !reflect.DeepEqual(got, want) { // Limits holds the enforced counters
			t.Fatalf("call %d:\n   with: %+v\nwithout: %+v", i, got, want)
		}
	}
	if len(enforced) != 5 || len(shadowed) != 4 {
		t.Errorf("the calls met too few outcomes: enforced %v, shadow %v", enforced, shadowed)
	}
}
