package main

import "fmt"

// evidence is how much a run has put to the test.
type evidence struct {
	answers  map[outcome]int
	refunds  int
	rescued  int // requests that passed after an unknown outcome
	streamed int // requests that passed through the Go client
	faults   map[string]int
	fullest  map[string]int64
}

func evidenceOf(history []request, faults map[string]int) evidence {
	e := evidence{answers: map[outcome]int{}, faults: faults}
	_, e.fullest = checkWindows(history)
	for _, r := range history {
		for _, t := range r.tries {
			e.answers[t.outcome]++
		}
		if r.streamed && r.saw(allowed) {
			e.streamed++
		}
		if r.refund == refunded {
			e.refunds++
		}
		if r.saw(unknown) && (r.saw(allowed) || r.saw(replayed)) {
			e.rescued++
		}
	}
	return e
}

// gaps says what there was too little of for a pass to mean anything.
func (e evidence) gaps() (gaps []string) {
	need := func(what string, got, least int) {
		if got < least {
			gaps = append(gaps, fmt.Sprintf("%s: %d, fewer than %d", what, got, least))
		}
	}
	need("allowed", e.answers[allowed], 200)
	need("allowed over a stream", e.streamed, 50)
	need("limited", e.answers[limited], 100)
	need("replayed", e.answers[replayed], 10)
	need("refunds", e.refunds, 10)
	need("passed after an unknown outcome", e.rescued, 5)
	for name, count := range e.faults {
		need(name, count, 1)
	}
	for _, l := range limits {
		if !l.ledger {
			need("fullest window of "+l.name, int(e.fullest[l.name]), int(l.max*3/4))
		}
	}
	return gaps
}

func (e evidence) String() string {
	return fmt.Sprintf("answers: %d allowed, %d replayed, %d limited, %d unknown; %d refunds; %d passed after an unknown outcome; %d over a stream\nfaults: %v\nfullest windows: %v",
		e.answers[allowed], e.answers[replayed], e.answers[limited], e.answers[unknown], e.refunds, e.rescued, e.streamed, e.faults, e.fullest)
}
