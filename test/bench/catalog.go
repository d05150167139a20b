package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A policy limits each grant, and each grant's use of the one tool.
const policyFormat = `{
  "default": "deny",
  "all_tools": {"limits": [{"counter": "calls", "window": %q, "max": 1000000000, "scope": %q}]},
  "tools": {"search": {"limits": [{"counter": "searches", "window": %q, "max": %d, "scope": %[2]q}]}}
}`

const (
	tool     = "search"
	toolArgs = `{"query":"open invoices","limit":20}`
	plenty   = 1_000_000_000
)

func appendGrant(b []byte, i int) []byte {
	return strconv.AppendInt(append(b, "agent-"...), int64(i), 10)
}

// experiments lists them all. The first contender of each is what the others are compared with.
func experiments(opts *options) []experiment {
	usual := setup{policy: fmt.Sprintf(policyFormat, "hour", "grant", "minute", plenty), shards: 1}
	busy := load{callers: opts.callers, grants: opts.grants}
	tollgate, peer := contender{"Tollgate", usual, busy}, contender{"peer", setup{peer: true, shards: 1}, busy}
	vary := func(c contender, label string, change func(*contender)) contender {
		c.label = label
		change(&c)
		return c
	}
	alone := func(c *contender) { c.callers = 1 }

	var rates []contender
	for _, rate := range []int{2_000, 5_000, 7_500, 10_000, 12_500, 15_000, 20_000, 25_000, 30_000, 40_000} {
		for _, c := range []contender{peer, tollgate} {
			rates = append(rates, vary(c, fmt.Sprint(c.label, " at ", rate), func(c *contender) { c.rate, c.callers = rate, 1024 }))
		}
	}

	return []experiment{
		{name: "busy", summary: "many callers, and CheckBatch", contenders: []contender{
			peer, tollgate, vary(tollgate, "batches of 100", func(c *contender) { c.batch, c.callers, c.apart = 100, max(c.callers/8, 1), true }),
		}},
		{name: "alone", summary: "one caller", contenders: []contender{vary(peer, peer.label, alone), vary(tollgate, tollgate.label, alone)}},
		{name: "rates", summary: "fixed arrival rates", contenders: rates, plotted: true},
		{name: "request-ids", summary: "a new request id on each call", contenders: []contender{
			tollgate, vary(tollgate, "request ids", func(c *contender) { c.requestIDs, c.apart = true, true }),
		}},
		{name: "hot", summary: "both counters shared by all grants", contenders: []contender{
			tollgate, vary(tollgate, "hot counters", func(c *contender) { c.policy = fmt.Sprintf(policyFormat, "hour", "global", "minute", plenty) }),
		}},
		{name: "denied", summary: "every grant over its limit", contenders: []contender{
			tollgate, vary(tollgate, "denied", func(c *contender) {
				c.policy, c.denied = fmt.Sprintf(policyFormat, "hour", "grant", "day", 1), true
			}),
		}},
		{name: "small-limit", summary: "the tool's limit is 100 in 10 s, so each call has its own entry", contenders: []contender{
			peer, vary(tollgate, tollgate.label, func(c *contender) { c.policy = fmt.Sprintf(policyFormat, "hour", "grant", "10s", 100) }),
		}},
		{name: "full-logs", summary: "two limits a minute, after a minute of load", contenders: []contender{
			vary(tollgate, "full logs", func(c *contender) {
				c.policy, c.fillFor = fmt.Sprintf(policyFormat, "minute", "grant", "minute", plenty), time.Minute
			}),
		}},
		{name: "grants", summary: "a hundred times as many live grants", contenders: []contender{
			tollgate, vary(tollgate, fmt.Sprint(100*opts.grants, " grants"), func(c *contender) { c.grants, c.apart = 100*c.grants, true }),
		}},
		{name: "shards", summary: "a cluster of three", contenders: []contender{
			tollgate, vary(tollgate, "three shards", func(c *contender) { c.shards = 3 }),
		}},
		{name: "tracing", summary: "spans exported over OTLP", contenders: []contender{
			tollgate,
			vary(tollgate, "1% traced", func(c *contender) { c.traced = 0.01 }),
			vary(tollgate, "100% traced", func(c *contender) { c.traced = 1 }),
		}},
	}
}

func choose(all []experiment, names []string) (chosen []experiment, _ error) {
	if len(names) == 0 {
		return all[:2], nil
	} else if slices.Contains(names, "all") {
		return all, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(e experiment) bool { return e.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no experiment is called %q; -help lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
