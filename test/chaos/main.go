// Command chaos puts real replicas and real Redis servers through faults, on loopback, and checks
// what docs/guarantees.md promises.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tollgate/tollgate/test/localgate"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the calls and the faults")
	length   = flag.Duration("length", 30*time.Second, "how long each run, or the freeze, lasts")
	crowd    = flag.Int("callers", 512, "callers during the freeze")
	counters = flag.Int("counters", 1_000_000, "counters in Redis during the listing")
)

type mode func(context.Context, workshop) error

var modes = map[string]mode{
	"": func(ctx context.Context, w workshop) error {
		return onEach([]topology{single, cluster}, func(shape topology) error {
			r, err := w.run(ctx, plan{shape: shape, seed: *seed, faults: faultsFor(shape), length: *length, overtime: patience})
			if err != nil {
				return err
			}
			return r.judge(os.Stdout)
		})
	},
	"failover": func(ctx context.Context, w workshop) error {
		return onEach([]topology{sentinel, cluster}, func(shape topology) error { return w.failover(ctx, os.Stdout, shape, *seed) })
	},
	"freeze":  func(ctx context.Context, w workshop) error { return w.freeze(ctx, os.Stdout, *length, *crowd) },
	"listing": func(ctx context.Context, w workshop) error { return w.listing(ctx, os.Stdout, *counters) },
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: chaos [flags] [failover|freeze|listing]")
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen, ok := modes[flag.Arg(0)]
	if !ok || flag.NArg() > 1 || *crowd < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := buildAndRun(chosen); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func buildAndRun(chosen mode) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "tollgate-chaos-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, err := localgate.Build(ctx, dir)
	if err != nil {
		return err
	}
	return chosen(ctx, workshop{binary, dir})
}

func onEach(shapes []topology, run func(topology) error) (all error) {
	for _, shape := range shapes {
		fmt.Printf("== %s, seed %d\n", shape, *seed)
		if err := run(shape); err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", shape, err))
		}
	}
	return all
}
