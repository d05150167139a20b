package e2e

import (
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
