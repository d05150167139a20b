package main

import (
	"slices"
	"time"
)

// figure is something that a run measures.
type figure int

const (
	perSecond figure = iota // decisions, less those denied against expectation
	p50                     // of an RPC, in milliseconds
	p99
	serverCPU // microseconds a decision
	redisCPU
	driverCPU
	perScript  // decisions
	serverMiB  // resident
	redisBytes // more than before, for each decision
	logEntries // the mean, after the run
	denied     // calls that should have been allowed
	figureCount
)

// figures describe one run. What was not measured is zero.
type figures [figureCount]float64

func newFigures(s sample, before, after reading) figures {
	decisions := float64(s.decisions)
	f := figures{
		perSecond:  float64(s.decisions-s.denied) / s.elapsed.Seconds(),
		denied:     float64(s.denied),
		p50:        percentile(s.latencies, 50).Seconds() * 1e3,
		p99:        percentile(s.latencies, 99).Seconds() * 1e3,
		serverCPU:  (after.serverCPU - before.serverCPU).Seconds() * 1e6 / decisions,
		redisCPU:   (after.redisCPU - before.redisCPU).Seconds() * 1e6 / decisions,
		driverCPU:  (after.driverCPU - before.driverCPU).Seconds() * 1e6 / decisions,
		serverMiB:  float64(after.serverBytes) / (1 << 20),
		redisBytes: float64(after.redisBytes-before.redisBytes) / decisions,
	}
	if scripts := after.scripts - before.scripts; scripts > 0 {
		f[perScript] = decisions / float64(scripts)
	}
	return f
}

// percentile goes by nearest rank, so it is always a latency that was seen.
func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}

// medians takes each figure's median by itself.
func medians(runs []figures) (middle figures) {
	values := make([]float64, len(runs))
	for f := range figureCount {
		for i, run := range runs {
			values[i] = run[f]
		}
		slices.Sort(values)
		middle[f] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return middle
}

// ratios divides each run by the base's run of the same round.
func ratios(runs, base []figures) []figures {
	rounds := make([]figures, len(runs))
	for i := range rounds {
		for f, divisor := range base[i] {
			if divisor != 0 {
				rounds[i][f] = runs[i][f] / divisor
			}
		}
	}
	return rounds
}
