package app

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/server"
)

// Nothing here listens: the addresses are only judged.
func TestWhatMayListenBeyondLoopback(t *testing.T) {
	tokens := writeFile(t, "tokens.yaml", "tokens: [{name: a, role: check, token: "+token+"}]")
	for addr, exposed := range map[string]bool{
		"127.0.0.1:1": false, "127.8.0.1:1": false, "[::1]:1": false, "localhost:1": false,
		"": true, ":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true, "localhost.example:1": true,
	} {
		for _, s := range []Service{{}, {Insecure: true}, {Tokens: tokens}} {
			for _, s.Server = range []server.Config{{GRPCAddr: addr, HTTPAddr: DefaultAddr}, {GRPCAddr: DefaultAddr, HTTPAddr: addr}} {
				var log strings.Builder
				p := &process{log: slog.New(slog.NewTextHandler(&log, nil))}
				s.Server.OpsAddr = ":2"
				err := s.secure(p)
				p.stop()
				if want := exposed && !s.Insecure && s.Tokens == ""; (err != nil) != want {
					t.Errorf("%q with %+v: got %v, want a refusal: %v", addr, s, err, want)
				}
				if want := exposed && s.Tokens != ""; strings.Contains(log.String(), "in the clear") != want {
					t.Errorf("%q with %+v: got log %q, want a warning: %v", addr, s, &log, want)
				}
			}
		}
	}
}
