package counters

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func spendOne(t *testing.T, s Store, grant string, window time.Duration) Outcome {
	t.Helper()
	key := Key{Scope: ScopeGrant, Grant: grant, Name: "calls", Window: window}
	out, err := s.Charge(t.Context(), Call{Charges: []Charge{{Key: key, Cost: One, Max: One}}})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestIdleCountersAreFreed(t *testing.T) {
	const idle, live = 20_000, 100
	now := time.Unix(1e9, 0)
	m := &memory{clock: func() time.Time { return now }}
	for i := range idle {
		spendOne(t, m, strconv.Itoa(i), time.Second)
	}
	for i := range live {
		spendOne(t, m, strconv.Itoa(i), time.Hour)
	}
	for i := range live {
		now = now.Add(time.Second)
		if out := spendOne(t, m, strconv.Itoa(i), time.Hour); out.Status != Limited {
			t.Fatalf("live counter %d was freed: %+v", i, out)
		}
	}
	// A sweep stops among mostly live counters, so a few idle ones may stay.
	if held, room := len(m.counters.items), m.counters.peak; held > 2*live || room > 8*live {
		t.Errorf("%d counters are live, but the store holds %d in a map made for %d", live, held, room)
	}
}

func TestLogIsBoundedAtAnyMax(t *testing.T) {
	l := slidingLog{window: micros(time.Minute.Microseconds())}
	for i := range micros(10_000) {
		// Every cost is large for its max, so only compaction can keep the log short.
		l.spend(i*10_000, &Charge{Cost: One, Max: maxEntries * One})
		if len(l.entries) > maxEntries {
			t.Fatalf("%d calls left %d entries", i+1, len(l.entries))
		}
	}
}

func TestDefaultClockFollowsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewMemory(MemoryOptions{})
		spendOne(t, s, "a", time.Minute)
		time.Sleep(59 * time.Second)
		if out := spendOne(t, s, "a", time.Minute); out.Wait != time.Second {
			t.Fatalf("after 59 s: got %+v, want a wait of 1 s", out)
		}
		time.Sleep(time.Second)
		if out := spendOne(t, s, "a", time.Minute); out.Status != Allowed {
			t.Fatalf("after a minute: got %+v, want it allowed", out)
		}
	})
}
