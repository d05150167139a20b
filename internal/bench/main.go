// Bench measures one Tollgate replica on its own Redis, all on loopback.
//
//	go run ./internal/bench [flags] [-- flags for tollgate serve]
//
// A scenario says what is asked, a target speaks the protocol, the driver makes the load, and a
// meter reads what it cost.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	callers, connections, grants, runs int
	warmUp, duration                   time.Duration
	serveFlags                         []string
}

func main() {
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	spareTheCores()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	_, err = bench(ctx, opts, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&o.callers, "callers", 64, "calls in flight")
	flags.IntVar(&o.connections, "connections", 2, "connections that the callers share")
	flags.IntVar(&o.grants, "grants", 10_000, "grants that the calls are spread over")
	flags.IntVar(&o.runs, "runs", 5, "measured runs")
	flags.DurationVar(&o.duration, "duration", 5*time.Second, "length of a run")
	flags.DurationVar(&o.warmUp, "warm-up", 3*time.Second, "unmeasured load before the first run")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.serveFlags = flags.Args()
	if min(o.callers, o.connections, o.grants, o.runs) < 1 || o.duration <= 0 {
		return o, errors.New("callers, connections, grants, runs and duration must be above zero")
	}
	return o, nil
}

// bench reports each run as it ends, and returns the medians.
func bench(ctx context.Context, opts options, out io.Writer) (figures, error) {
	s := twoLimits(opts.grants)
	r, err := startRig(ctx, s.policy, opts.serveFlags)
	if err != nil {
		return figures{}, err
	}
	defer r.close()
	t, err := dialCheck(r.gate.GRPCAddr, opts.connections, s.calls)
	if err != nil {
		return figures{}, err
	}
	defer t.close()

	m := meter{serverPID: r.gate.PID(), redis: r.client}
	redisVersion, err := m.redisVersion(ctx)
	if err != nil {
		return figures{}, err
	}
	printHeading(out, s, opts, describeMachine(ctx), describeSource(ctx), redisVersion)

	d := &driver{target: t, callers: opts.callers, calls: len(s.calls)}
	if _, err := d.drive(ctx, opts.warmUp); err != nil {
		return figures{}, fmt.Errorf("warm-up: %w", err)
	}
	runs := make([]figures, opts.runs)
	for i := range runs {
		if runs[i], err = m.measure(ctx, d, opts.duration); err != nil {
			return figures{}, fmt.Errorf("run %d: %w", i+1, err)
		}
		printRow(out, fmt.Sprint("run ", i+1), runs[i])
	}
	middle := medians(runs)
	printRow(out, "median", middle)
	return middle, nil
}
