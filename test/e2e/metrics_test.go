package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// metrics maps each series, as name{labels}, to its value.
type metrics map[string]float64

func (g *gate) scrape(t *testing.T) metrics {
	t.Helper()
	m := metrics{}
	for line := range strings.Lines(g.get(t, "/metrics")) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[space+1:]), 64)
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		m[line[:space]] = value
	}
	return m
}

// sum adds up a metric's series that have all the labels, each written as name="value".
func (m metrics) sum(name string, labels ...string) (total float64) {
	for series, value := range m {
		metric, have, _ := strings.Cut(series, "{")
		if metric == name && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(have, l) }) {
			total += value
		}
	}
	return total
}

func TestMetricsCountDecisions(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy)
	g.expect(t, call("alice", "send"), allowed)
	g.overHTTP().expect(t, call("alice", "ping"), allowed)
	for range 3 {
		g.expect(t, call("alice", "send"), rateLimited)
	}
	g.overHTTP().expect(t, call("alice", "unlisted"), notListed)

	expectMentions(t, run(t, "curl", "-s", g.HTTPAddr+"/metrics"), "tollgate_uncounted_calls_total 0")
	m := g.scrape(t)
	for _, c := range []struct {
		name   string
		labels []string
		want   float64
	}{
		{"tollgate_decisions_total", []string{`policy="default"`}, 6},
		{"tollgate_decisions_total", []string{`verdict="allow"`}, 2},
		{"tollgate_decisions_total", []string{`verdict="deny"`, `reason="rate_limited"`}, 3},
		{"tollgate_decisions_total", []string{`verdict="deny"`, `reason="not_listed"`}, 1},
		{"tollgate_decision_duration_seconds_count", nil, 6},
		{"tollgate_decision_duration_seconds_bucket", []string{`le="+Inf"`}, 6},
	} {
		if got := m.sum(c.name, c.labels...); got != c.want {
			t.Errorf("%s%v: got %v, want %v", c.name, c.labels, got, c.want)
		}
	}
}

func TestCallersCannotAddSeries(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy)
	stranger := func(i int) {
		name := fmt.Sprint("stranger-", i)
		request := call(name, "send")
		request.Session, request.Server = name, name
		g.expect(t, request, allowed)
		g.expect(t, request, rateLimited)
		g.expect(t, call(name, name), notListed)
	}
	stranger(0)
	before := g.scrape(t)
	for i := 1; i < 100; i++ {
		stranger(i)
	}
	after := g.scrape(t)

	if got := after.sum("tollgate_decisions_total"); got != 300 {
		t.Errorf("got %v decisions, want 300", got)
	}
	maps.DeleteFunc(after, func(series string, _ float64) bool { _, old := before[series]; return old })
	if len(after) != 0 {
		t.Errorf("got new series: %v", after)
	}
}
