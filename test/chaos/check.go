package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

type violationKind string

const (
	over        violationKind = "over"
	overcharged violationKind = "overcharged"
	forgotten   violationKind = "forgotten"
	wrongAnswer violationKind = "wrong answer"
	failedOpen  violationKind = "failed open"
	unbounded   violationKind = "unbounded"
)

// violation is a broken promise that no timing of the recorded calls can explain.
type violation struct {
	kind   violationKind
	amount int64 // by how much
	detail string
}

// clockSlack allows for Redis's clock and ours being read at different resolutions.
const clockSlack = time.Millisecond

// checkWindows also returns the fullest window that it can prove for each limit.
func checkWindows(history []request) (found []violation, fullest map[string]int64) {
	fullest = map[string]int64{}
	for _, l := range limits {
		if l.ledger {
			continue
		}
		spans := map[counter][]span{}
		for i := range history {
			c, cost, applies := l.charge(&history[i])
			if from, to, ok := history[i].certain(); ok && applies {
				spans[c] = append(spans[c], span{from, to, cost})
			}
		}
		for c, charges := range spans {
			sum, start := fullestWindow(charges, l.window-clockSlack)
			fullest[l.name] = max(fullest[l.name], sum)
			if sum > l.max {
				found = append(found, violation{over, sum - l.max, fmt.Sprintf("%v allowed %d of %d in the %v from %v", c, sum, l.max, l.window, start)})
			}
		}
	}
	return found, fullest
}

// fullestWindow counts only the charges that lie wholly inside a window, so latency cannot accuse.
func fullestWindow(charges []span, window time.Duration) (most int64, start time.Duration) {
	slices.SortFunc(charges, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for i, first := range charges {
		end, sum := first.from+window, int64(0)
		for _, c := range charges[i:] {
			if c.from >= end {
				break
			}
			if c.to < end {
				sum += c.cost
			}
		}
		if sum > most {
			most, start = sum, first.from
		}
	}
	return most, start
}

// audit is the ledgers' usage held against the history.
type audit struct {
	violations      []violation
	counters, exact int // exact ones had no doubtful request, so a single wrong charge would show
}

// checkLedgers requires each certain request to be counted once, and each doubtful one at most once.
func checkLedgers(history []request, usage map[counter]int64, clustered bool) audit {
	type bounds struct{ certain, doubtful int64 }
	owed := map[counter]bounds{}
	for c := range usage {
		owed[c] = bounds{}
	}
	for i := range history {
		r := &history[i]
		for _, l := range limits {
			c, cost, applies := l.charge(r)
			if !applies || !l.ledger {
				continue
			}
			b := owed[c]
			if _, _, ok := r.certain(); ok {
				b.certain += cost
			} else if r.doubtful(clustered) {
				b.doubtful += cost
			}
			owed[c] = b
		}
	}
	a := audit{counters: len(owed)}
	for c, b := range owed {
		used, most := usage[c], b.certain+b.doubtful
		detail := fmt.Sprintf("%v holds %d, not %d to %d", c, used, b.certain, most)
		if used < b.certain {
			a.violations = append(a.violations, violation{forgotten, b.certain - used, detail})
		} else if used > most {
			a.violations = append(a.violations, violation{overcharged, used - most, detail})
		}
		if b.doubtful == 0 {
			a.exact++
		}
	}
	return a
}

// checkAnswers requires a request that has passed to be replayed from then on, and no other.
func checkAnswers(history []request) (found []violation) {
	for _, r := range history {
		passed := false
		for i, t := range r.tries {
			if t.outcome == unexpected || t.outcome == uncounted || i == 0 && t.outcome == replayed || passed && (t.outcome == allowed || t.outcome == limited) {
				found = append(found, violation{wrongAnswer, 1, fmt.Sprintf("try %d of %+v", i+1, r)})
			}
			passed = passed || t.passed()
		}
	}
	return found
}
