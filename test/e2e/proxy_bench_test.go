package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tollgate/tollgate/internal/testkit/child"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

const (
	unrecorded journal = ""
	// httpServerArgument makes the test binary an MCP server that prints its URL. In the client's own
	// process it would spare the direct calls a switch that no real ones are spared.
	httpServerArgument = "be-an-mcp-server-on-http"
)

func serveHTTP() error {
	server := unrecorded.server()
	fmt.Print(httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)).URL)
	select {}
}

// BenchmarkProxy calls a server directly and through an embedded proxy in turn, and compares the medians.
func BenchmarkProxy(b *testing.B) {
	policy := writeFile(b, filepath.Join(b.TempDir(), "policy.yaml"), `
default: deny
tools:
  echo:
    deny_if: [{conditions: [{path: args.text, op: eq, value: forbidden}]}]
    limits: [{max: 100000000, window: minute}]`)

	b.Run("stdio", func(b *testing.B) {
		server := unrecorded.command()
		compare(b, &mcp.CommandTransport{Command: exec.Command(server[0], server[1:]...)},
			stdioProxy(b, append([]string{"--policy", policy, "--"}, server...)...))
	})
	b.Run("http", func(b *testing.B) {
		process, err := child.Start(exec.Command(unrecorded.command()[0], httpServerArgument))
		check(b, err)
		b.Cleanup(process.Kill)
		testenv.Eventually(b, "the server listens", func() bool { return process.Output() != "" })
		server := process.Output()
		_, proxy := httpProxy(b, "--policy", policy, "--grant", "alice", "--upstream", server)
		compare(b, &mcp.StreamableClientTransport{Endpoint: server}, &mcp.StreamableClientTransport{Endpoint: proxy})
	})
}

func compare(b *testing.B, direct, proxied mcp.Transport) {
	agents := []*agent{connect(b, direct, ""), connect(b, proxied, "")}
	var times [2][]time.Duration
	for b.Loop() {
		for i, a := range agents {
			start := time.Now()
			if got := a.call(context.Background(), "echo", "hello"); got.Text != "hello" {
				b.Fatalf("got %+v", got)
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "direct-µs")
	b.ReportMetric(median(times[1])-median(times[0]), "added-µs")
}
