package e2e

import (
	"strings"
	"testing"
)

// failedStart runs a `tollgate serve` that must not come up, and returns what it said.
func failedStart(t *testing.T, exit int, flags ...string) string {
	t.Helper()
	o := tollgate(t, append([]string{"serve", "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"}, flags...)...)
	if o.exit != exit || o.stdout != "" {
		t.Errorf("got %+v, want exit status %d and only standard error", o, exit)
	}
	return o.stderr
}

func TestBadPolicyStopsTheStart(t *testing.T) {
	t.Parallel()
	expectMentions(t, failedStart(t, 1, "--policy", "testdata/broken.json"), "testdata/broken.json:4:5", "limts", "limits")
	expectMentions(t, failedStart(t, 1, "--policy", "testdata/missing.json"), "testdata/missing.json", "no such file")
}

func TestBadSettingsAreOneLine(t *testing.T) {
	t.Parallel()
	busy := listen(t).Addr().String()
	for _, c := range []struct{ name, flag, value, mention string }{
		{"busy gRPC port", "--grpc-addr", busy, busy},
		{"busy HTTP port", "--http-addr", busy, busy},
		{"Redis URL of another scheme", "--redis", "http://user:" + secret + "@" + busy, busy},
		{"Redis URL without a scheme", "--redis", "user:" + secret + "@" + busy, "redis://"},
		{"Redis URL with a bad database", "--redis", "redis://:" + secret + "@" + busy + "/first", "first"},
		{"Redis URL with an unescaped password", "--redis", "redis://:" + secret + "%zz@" + busy, "percent-encoded"},
		{"Redis URL with a password parameter", "--redis", "redis://" + busy + "?password=" + secret, "password"},
		{"bad duration", "--store-timeout", "soon", "store-timeout"},
		{"bad log level", "--log-level", "loud", "loud"},
		{"unknown flag", "--colour", "red", "--colour"},
	} {
		t.Run(c.name, func(t *testing.T) {
			said := failedStart(t, 2, "--policy", limitsPolicy, c.flag, c.value)
			if strings.Count(said, "\n") != 1 {
				t.Errorf("got %q, want one line", said)
			}
			expectMentions(t, said, c.mention)
			expectNoSecret(t, "the error", said)
		})
	}
}
