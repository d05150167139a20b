package main

import (
	"slices"
	"time"
)

// figures describe one run, or the medians of several.
type figures struct {
	callsPerSecond                 float64
	p50, p99                       time.Duration
	serverCPU, redisCPU, driverCPU time.Duration // for one call
	callsPerScript                 float64
}

func newFigures(l load, before, after reading) figures {
	calls := len(l.latencies)
	perCall := func(total time.Duration) time.Duration { return total / time.Duration(calls) }
	return figures{
		callsPerSecond: float64(calls) / l.elapsed.Seconds(),
		p50:            percentile(l.latencies, 50),
		p99:            percentile(l.latencies, 99),
		serverCPU:      perCall(after.serverCPU - before.serverCPU),
		redisCPU:       perCall(after.redisCPU - before.redisCPU),
		driverCPU:      perCall(after.driverCPU - before.driverCPU),
		callsPerScript: float64(calls) / float64(after.scripts-before.scripts),
	}
}

// percentile goes by nearest rank, so it is always a latency that was seen.
func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}

// medians takes each figure's median by itself.
func medians(runs []figures) figures {
	return figures{
		callsPerSecond: median(runs, func(f figures) float64 { return f.callsPerSecond }),
		p50:            median(runs, func(f figures) time.Duration { return f.p50 }),
		p99:            median(runs, func(f figures) time.Duration { return f.p99 }),
		serverCPU:      median(runs, func(f figures) time.Duration { return f.serverCPU }),
		redisCPU:       median(runs, func(f figures) time.Duration { return f.redisCPU }),
		driverCPU:      median(runs, func(f figures) time.Duration { return f.driverCPU }),
		callsPerScript: median(runs, func(f figures) float64 { return f.callsPerScript }),
	}
}

func median[T float64 | time.Duration](runs []figures, pick func(figures) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = pick(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
