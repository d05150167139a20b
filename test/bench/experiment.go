package main

import (
	"context"
	"fmt"
	"time"
)

// experiment is contenders that take turns, so that a machine's changes of mood hit them alike.
type experiment struct {
	name, summary string
	contenders    []contender
	plotted       bool
}

type contender struct {
	label string
	setup
	load
}

// setup is a server and its Redis. Contenders with equal setups share them.
type setup struct {
	peer   bool
	policy string
	shards int
	traced float64 // the share of calls
	apart  bool    // so that its load leaves no trace in an otherwise equal setup
}

// load is what the driver asks for.
type load struct {
	callers, grants int
	rate            int // calls a second; without one, each caller waits for its answer
	batch           int // checks in a CheckBatch; without one, it is Check
	requestIDs      bool
	denied          bool          // whether every measured call must be denied, rather than allowed
	fillFor         time.Duration // more warm-up
}

// result is a contender's runs.
type result struct {
	contender
	runs []figures

	driver *driver
	meter  meter
}

func (e experiment) run(ctx context.Context, opts *options, dir string) (results []*result, _ error) {
	rigs := map[setup]*rig{}
	for _, c := range e.contenders {
		if c.peer && opts.peer.location == "" {
			continue
		}
		r, shared := rigs[c.setup]
		if !shared {
			r = new(rig)
			defer r.close()
			if err := r.start(c.setup, opts, dir); err != nil {
				return nil, fmt.Errorf("start %s: %w", c.label, err)
			}
			if err := warmUp(ctx, r, c, opts); err != nil {
				return nil, fmt.Errorf("warm up %s: %w", c.label, err)
			}
			rigs[c.setup] = r
		}
		results = append(results, &result{contender: c, driver: newDriver(r.pool, c), meter: r.meter})
	}
	for run := range opts.runs {
		for _, r := range results {
			f, err := r.meter.measure(ctx, r.driver, opts.duration)
			if err != nil {
				return nil, fmt.Errorf("%s, run %d: %w", r.label, run+1, err)
			}
			r.runs = append(r.runs, f)
		}
	}
	return results, nil
}

// warmUp calls as each grant once, so that all counters exist, and then goes on for a while.
func warmUp(ctx context.Context, r *rig, c contender, opts *options) error {
	first := c
	first.load = load{callers: opts.callers, grants: c.grants}
	if err := newDriver(r.pool, first).eachGrantOnce(ctx); err != nil {
		return err
	}
	c.rate, c.callers = 0, min(c.callers, opts.callers)
	_, err := newDriver(r.pool, c).drive(ctx, opts.warmUp+c.fillFor)
	return err
}
