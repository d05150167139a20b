package main

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func answered(o outcome, sentMS, receivedMS int) try {
	return try{time.Duration(sentMS) * time.Millisecond, time.Duration(receivedMS) * time.Millisecond, o}
}

func call(refund refundState, tries ...try) request {
	return request{grant: "ada", book: "1", id: "id", tool: read, amount: 3, tries: tries, refund: refund}
}

func TestOneCallAfterAFullWindow(t *testing.T) {
	full := slices.Repeat([]request{call(kept, answered(allowed, 0, 10))}, 10)
	for name, c := range map[string]struct {
		last request
		want int
	}{
		"inside":               {call(kept, answered(allowed, 980, 990)), 1},
		"inside, by a replay":  {call(kept, answered(unknown, 20, 30), answered(replayed, 40, 50)), 1},
		"perhaps outside":      {call(kept, answered(allowed, 990, 1000)), 0},
		"perhaps paid earlier": {call(kept, answered(unknown, -995, -900), answered(replayed, 40, 50)), 0},
		"unknown":              {call(kept, answered(unknown, 20, 30)), 0},
		"perhaps refunded":     {call(refundUnknown, answered(allowed, 20, 30)), 0},
	} {
		if found, _ := checkWindows(append(slices.Clip(full), c.last)); len(found) != c.want {
			t.Errorf("%s: found %v, want %d", name, found, c.want)
		}
	}
}

func TestLedgerBounds(t *testing.T) {
	yes, lost := answered(allowed, 0, 1), answered(unknown, 0, 1)
	for name, c := range map[string]struct {
		request     request
		least, most int64
	}{
		"allowed":          {call(kept, yes), 3, 3},
		"retried":          {call(kept, lost, lost, yes), 3, 3},
		"never answered":   {call(kept, lost, lost), 0, 3},
		"limited":          {call(kept, answered(limited, 0, 1)), 0, 0},
		"refunded":         {call(refunded, yes), 0, 0},
		"perhaps refunded": {call(refundUnknown, yes), 0, 3},
	} {
		for used := range int64(7) {
			a := checkLedgers([]request{c.request}, map[counter]int64{{"ledger", "ada", "1"}: used}, true)
			if fits := c.least <= used && used <= c.most; fits != (len(a.violations) == 0) {
				t.Errorf("%s, %d used: %v", name, used, a.violations)
			}
		}
	}
}

func TestARepeatMustBeReplayed(t *testing.T) {
	for repeat, want := range map[outcome]int{replayed: 0, unknown: 0, allowed: 1, limited: 1, uncounted: 1, unexpected: 1} {
		if found := checkAnswers([]request{call(kept, answered(allowed, 0, 1), answered(repeat, 2, 3))}); len(found) != want {
			t.Errorf("outcome %s: found %v, want %d", repeat, found, want)
		}
	}
}

func TestAnIdleRunFails(t *testing.T) {
	err := result{evidence: evidenceOf(nil, map[string]int{"lost replies": 0})}.judge(io.Discard)
	for _, gap := range []string{"allowed", "limited", "unknown outcome", "lost replies", "pool", "known exactly"} {
		if err == nil || !strings.Contains(err.Error(), gap) {
			t.Errorf("%v does not mention %q", err, gap)
		}
	}
}
