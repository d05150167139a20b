package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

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
