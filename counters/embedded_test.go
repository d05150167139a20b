package counters

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tollgate/tollgate/counters/internal/kv"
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

func TestLogIsBoundedAtAnyMax(t *testing.T) {
	l := slidingLog{Window: micros(time.Minute.Microseconds())}
	for i := range micros(10_000) {
		// Every cost is large for its max, so only compaction can keep the log short.
		l.spend(i*10_000, &Charge{Cost: One, Max: maxEntries * One})
		if len(l.Entries) > maxEntries {
			t.Fatalf("%d calls left %d entries", i+1, len(l.Entries))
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

var errDiskFull = errors.New("the disk is full")

type failing struct{ kv.Backend }

func (failing) End(bool) error { return errDiskFull }

func TestCallIsNotAllowedUnlessCommitted(t *testing.T) {
	s := &embedded{db: kv.New(failing{kv.NewMemory()}, time.Now)}
	if out, err := s.Charge(t.Context(), Call{}); !errors.Is(err, errDiskFull) || out.Status != 0 {
		t.Errorf("got %+v and the error %v, want only the backend's error", out, err)
	}
}
