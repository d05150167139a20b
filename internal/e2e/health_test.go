package e2e

import (
	"encoding/json"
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
