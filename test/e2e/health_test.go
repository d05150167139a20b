package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func TestHealth(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, g *gate) {
		g.get(t, "/healthz")
		g.get(t, "/readyz")
		health := must(t, healthpb.NewHealthClient(g.conn).Check, &healthpb.HealthCheckRequest{})
		if health.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("got %v, want SERVING", health.GetStatus())
		}
	})
}

func TestAHealthWatchHearsOfTheStopAndEnds(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy)
	watch, err := healthpb.NewHealthClient(g.conn).Watch(patiently(t), &healthpb.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	last, _ := watch.Recv()
	g.stop(t)
	for next := last; err == nil; next, err = watch.Recv() {
		last = next
	}
	// A watch that the drain had to cut off would end in Unavailable.
	if !errors.Is(err, io.EOF) || last.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("the watch ended with %v after %v", err, last)
	}
}

func TestStopIsCleanAndTheLogIsJSON(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, g *gate) {
		g.expect(t, call("alice", "send"), allowed)
		g.stop(t)
		expectJSONLog(t, g)
	})
}

func expectJSONLog(t *testing.T, g *gate) {
	t.Helper()
	for line := range strings.Lines(g.Output()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}
