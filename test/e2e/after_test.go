package e2e

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

// The shared limit makes a read span slots on a cluster.
const noEmailAfterReading = `
default: allow
tools:
  read_file:
    limits: [{max: 1000000, window: hour, scope: global}]
  search:
    limits: [{max: 1000000, window: hour}]
  send_email:
    deny_if: [{after: {tool: read_file, within: 1h}}]
`

func serveNoEmailAfterReading(t *testing.T, flags ...string) *gate {
	t.Helper()
	return serve(t, writeFile(t, filepath.Join(t.TempDir(), "policy.yaml"), noEmailAfterReading), flags...)
}

func TestNoEmailPassesAfterAReadOnAnotherReplica(t *testing.T) {
	t.Parallel()
	t.Run("node", func(t *testing.T) { expectNoEmailPasses(t, redistest.Start(t).URL()) })
	t.Run("cluster", func(t *testing.T) { expectNoEmailPasses(t, redistest.StartCluster(t, 3, 0).URL()) })
}

func expectNoEmailPasses(t *testing.T, redis string) {
	t.Helper()
	const emails, callers = 1000, 10
	replicas := []*gate{serveNoEmailAfterReading(t, "--redis", redis), serveNoEmailAfterReading(t, "--redis", redis)}
	ctx := timeLimit(t)
	gets := func(g *gate, grant, tool string, want pb.Reason) bool {
		r, err := g.Check(ctx, call(grant, tool))
		if err != nil || !decided(r, want) {
			t.Errorf("%s as %s: got {%v} and error %v, want %v", tool, grant, r, err, want)
			return false
		}
		return true
	}
	var running sync.WaitGroup
	for caller := range callers {
		reader, sender := replicas[caller%2], replicas[1-caller%2]
		running.Go(func() {
			for i := range emails / callers {
				// The first email shows that the read is what stops the second.
				grant := fmt.Sprintf("agent-%d-%d", caller, i)
				if !gets(sender, grant, "send_email", allowed) || !gets(reader, grant, "read_file", allowed) ||
					!gets(sender, grant, "send_email", pb.Reason_REASON_RULE) {
					return
				}
			}
		})
	}
	running.Wait()
}

func TestNeitherCallOfAnAfterFailsOpen(t *testing.T) {
	t.Parallel()
	t.Run("node", func(t *testing.T) {
		redis := redistest.Start(t)
		expectNeitherFailsOpen(t, redis.URL(), redis.Kill)
	})
	t.Run("cluster", func(t *testing.T) {
		cluster := redistest.StartCluster(t, 3, 0)
		expectNeitherFailsOpen(t, cluster.URL(), cluster.Kill)
	})
}

func expectNeitherFailsOpen(t *testing.T, redis string, kill func()) {
	t.Helper()
	// A call to a dead cluster may wait for the whole timeout.
	g := serveNoEmailAfterReading(t, "--redis", redis, "--on-store-error", "allow", "--store-timeout", "500ms")
	awaitAllowed := func(grant, tool string) {
		testenv.Eventually(t, tool+" is allowed", func() bool { return decided(must(t, g.Check, call(grant, tool)), allowed) })
	}
	awaitAllowed("alice", "send_email")
	awaitAllowed("bob", "read_file")
	kill()
	awaitAllowed("alice", "search") // a plain limit does fail open
	g.expect(t, call("alice", "read_file"), storeUnavailable)
	g.expect(t, call("alice", "send_email"), storeUnavailable)
}
