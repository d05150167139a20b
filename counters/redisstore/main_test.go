package redisstore

import (
	"context"
	"flag"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	_ = flag.Set("test.parallel", "16") // unless the command line says otherwise: most of these tests wait for Redis
	goleak.VerifyTestMain(m)
}

const one = counters.One

// open returns a store that ends with the test, and is patient enough for a busy machine. Unless it is told
// otherwise it has one script in flight and sends no pings, so that a test knows which reply it holds or drops.
func open(t *testing.T, url string, opts Options) *Store {
	t.Helper()
	if opts.HangTimeout == 0 {
		opts.HangTimeout = time.Minute
	}
	opts.maxInFlight = max(opts.maxInFlight, 1)
	s, err := Open(url, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func grantKey(grant string) counters.Key {
	return counters.Key{Scope: counters.ScopeGrant, Policy: "default", Grant: grant, Name: "calls", Window: 24 * time.Hour}
}

func callOf(cost, limit counters.Amount, keys ...counters.Key) counters.Call {
	var call counters.Call
	for _, key := range keys {
		call.Charges = append(call.Charges, counters.Charge{Key: key, Cost: cost, Max: limit})
	}
	return call
}

func mustAllow(t *testing.T, s *Store, call counters.Call) counters.Outcome {
	t.Helper()
	out, err := s.Charge(t.Context(), call)
	if err != nil || out.Status != counters.Allowed {
		t.Fatalf("%+v: got %+v and error %v, want it allowed", call, out, err)
	}
	return out
}

func expectUsed(t *testing.T, s *Store, key counters.Key, want counters.Amount) {
	t.Helper()
	if got := mustAllow(t, s, callOf(0, counters.MaxAmount, key)).Used[0]; got != want {
		t.Errorf("%+v has used %v, want %v", key, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps the result of a command that looks at Redis behind the store's back.
func must[T any](t *testing.T, cmd interface{ Result() (T, error) }) T {
	t.Helper()
	value, err := cmd.Result()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// stat returns a number from INFO, given the text just before it; zero if it is not there.
func stat(t *testing.T, server *redistest.Server, label string) int {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + label + `(\d+)`).FindStringSubmatch(must(t, server.Client.Info(t.Context(), "all")))
	if match == nil {
		return 0
	}
	n, err := strconv.Atoi(match[1])
	if err != nil {
		t.Fatal(err)
	}
	return n
}

type answer struct {
	counters.Outcome
	err error
}

func chargeLater(ctx context.Context, s *Store, call counters.Call) <-chan answer {
	done := make(chan answer, 1)
	go func() {
		out, err := s.Charge(ctx, call)
		done <- answer{out, err}
	}()
	return done
}

func (a answer) expect(t *testing.T, status counters.Status, wait time.Duration, used ...counters.Amount) {
	t.Helper()
	if a.err != nil || a.Status != status || a.Wait != wait || !slices.Equal(a.Used, used) {
		t.Errorf("got %+v and error %v, want status %d, wait %v and usage %v", a.Outcome, a.err, status, wait, used)
	}
}
