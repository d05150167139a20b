package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollgate/tollgate/internal/localredis"
	"github.com/tollgate/tollgate/internal/testenv"
)

func shortOptions(t *testing.T, serveFlags ...string) options {
	t.Helper()
	testenv.Program(t, localredis.Program())
	opts, err := parseOptions(append(strings.Fields(
		"-callers 8 -grants 50 -runs 2 -duration 100ms -warm-up 10ms -- --store-timeout 1m"), serveFlags...))
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestBenchReportsItsRuns(t *testing.T) {
	var out strings.Builder
	f, err := bench(t.Context(), shortOptions(t), &out)
	if err != nil {
		t.Fatal(err)
	}
	if f.callsPerSecond <= 0 || f.p50 <= 0 || f.p99 < f.p50 || f.redisCPU <= 0 || f.callsPerScript < 1 || f.callsPerScript > 8 {
		t.Errorf("impossible figures for 8 callers: %+v", f)
	}
	for _, want := range []string{"cores", "50 grants", "--store-timeout 1m", "server CPU", "\nrun 2 ", "\nmedian "} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}

func TestBenchFailsOnADenial(t *testing.T) {
	policy := filepath.Join(t.TempDir(), "policy.json")
	if err := os.WriteFile(policy, []byte(`{"default": "deny", "tools": {"other": {}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := bench(t.Context(), shortOptions(t, "--policy", policy), t.Output())
	if err == nil || !strings.Contains(err.Error(), "REASON_NOT_LISTED") {
		t.Errorf("got %v, want an error that names the denial", err)
	}
}

func TestFigures(t *testing.T) {
	l := load{elapsed: 2 * time.Second}
	for i := range 200 {
		l.latencies = append(l.latencies, time.Duration(i+1))
	}
	got := newFigures(l, reading{100, 100, 100, 10}, reading{700, 500, 300, 35})
	want := figures{callsPerSecond: 100, p50: 100, p99: 198, serverCPU: 3, redisCPU: 2, driverCPU: 1, callsPerScript: 8}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := medians([]figures{{p50: 900}, want, want}); got != want {
		t.Errorf("median of three: got %+v, want %+v", got, want)
	}
	if got := medians([]figures{{p99: 9}, {p99: 2}, {p99: 1}, {p99: 4}}); got.p99 != 3 {
		t.Errorf("median of four: got %d, want 3", got.p99)
	}
}

func TestCPUTimeFormats(t *testing.T) {
	got, err := parseProcStat("42 (a) b) S 1 42 42 0 -1 4194304 90 0 0 0 150 25 7 7 20 0 9 0\n")
	if want := 1750 * time.Millisecond; err != nil || got != want {
		t.Errorf("/proc: got %v, %v; want %v", got, err, want)
	}
	got, err = parsePSTime("  61:02.50\n")
	if want := time.Hour + time.Minute + 2500*time.Millisecond; err != nil || got != want {
		t.Errorf("ps: got %v, %v; want %v", got, err, want)
	}
}
