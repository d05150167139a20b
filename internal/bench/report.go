package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
)

const rowFormat = "%-7s %8s %9s %9s %11s %11s %11s %13s\n"

func printHeading(out io.Writer, s scenario, opts options, machine, source, redis string) {
	fmt.Fprintf(out, "Machine   %s\n", machine)
	fmt.Fprintf(out, "Versions  %s, %s\n", source, redis)
	fmt.Fprintf(out, "Server    one replica, %s\n", cmp.Or(strings.Join(opts.serveFlags, " "), "default flags"))
	fmt.Fprintf(out, "Scenario  %s\n", s.summary)
	fmt.Fprintf(out, "Load      %d callers on %d connections, %d runs of %v after %v of warm-up; CPU is for one call\n\n",
		opts.callers, opts.connections, opts.runs, opts.duration, opts.warmUp)
	fmt.Fprintf(out, rowFormat, "", "calls/s", "p50", "p99", "server CPU", "Redis CPU", "driver CPU", "calls/script")
}

func printRow(out io.Writer, label string, f figures) {
	fmt.Fprintf(out, rowFormat, label, fmt.Sprintf("%.0f", f.callsPerSecond), millis(f.p50), millis(f.p99),
		micros(f.serverCPU), micros(f.redisCPU), micros(f.driverCPU), fmt.Sprintf("%.1f", f.callsPerScript))
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1e3) }

func micros(d time.Duration) string { return fmt.Sprintf("%.1f µs", d.Seconds()*1e6) }
