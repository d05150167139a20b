package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/server"
)

// Nothing here listens: the addresses are only judged.
func TestWhatMayListenBeyondLoopback(t *testing.T) {
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	if err := os.WriteFile(tokens, []byte("tokens: [{name: a, role: check, token: sixteen-characters}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	for addr, exposed := range map[string]bool{
		"127.0.0.1:1": false, "127.8.0.1:1": false, "[::1]:1": false, "localhost:1": false,
		"": true, ":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true, "localhost.example:1": true,
	} {
		for _, flags := range []securityFlags{{}, {insecure: true}, {tokens: tokens}} {
			for _, config := range []server.Config{{GRPCAddr: addr, HTTPAddr: defaultHTTPAddr}, {GRPCAddr: defaultGRPCAddr, HTTPAddr: addr}} {
				var log strings.Builder
				var later cleanups
				config.Log, config.OpsAddr = slog.New(slog.NewTextHandler(&log, nil)), ":2"
				err := flags.apply(&config, &later)
				later.run()
				if want := exposed && flags == (securityFlags{}); (err != nil) != want {
					t.Errorf("%q with %+v: got %v, want a refusal: %v", addr, flags, err, want)
				}
				if want := exposed && flags.tokens != ""; strings.Contains(log.String(), "in the clear") != want {
					t.Errorf("%q with %+v: got log %q, want a warning: %v", addr, flags, &log, want)
				}
			}
		}
	}
}
