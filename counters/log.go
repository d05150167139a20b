package counters

import (
	"slices"
	"time"
)

// redisstore/log.lua implements the same log; the conformance suite holds the two together.
const (
	slicesPerWindow = 60
	// maxEntries bounds a log. A limit that admits no more calls than this never needs a merge.
	maxEntries = 100
)

// micros is a time since the Unix epoch, or a span, at the precision of Redis's clock.
type micros int64

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

type entry struct {
	at     micros
	amount Amount
}

// slidingLog remembers what was spent when. Entries are merged only within one slice of the window
// and take the later time, which can delay a release but never hasten it.
type slidingLog struct {
	window  micros
	total   Amount
	entries []entry // oldest first, at strictly increasing times
}

// live returns the entries that still count, and their sum. It changes nothing, so that a clock
// which steps back finds them again.
func (l *slidingLog) live(now micros) ([]entry, Amount) {
	entries, used := l.entries, l.total
	for len(entries) > 0 && entries[0].at+l.window <= now {
		used -= entries[0].amount
		entries = entries[1:]
	}
	return entries, used
}

// check returns the usage and how long the charge must wait; zero if it fits now.
func (l *slidingLog) check(now micros, c *Charge) (used Amount, wait time.Duration) {
	entries, used := l.live(now)
	if c.Cost > c.Max {
		return used, Never
	}
	for excess := used + c.Cost - c.Max; excess > 0; entries = entries[1:] {
		excess -= entries[0].amount
		wait = (entries[0].at + l.window - now).duration()
	}
	return used, wait
}

// spend records a positive cost.
func (l *slidingLog) spend(now micros, c *Charge) {
	l.entries, l.total = l.live(now)
	l.total += c.Cost
	next := entry{now, c.Cost}
	if n := len(l.entries); n > 0 {
		newest := l.entries[n-1]
		next.at = max(now, newest.at)
		coarse := c.Max > maxEntries*c.Cost
		if next.at == newest.at || coarse && l.sameSlice(newest, next) {
			l.entries[n-1] = entry{next.at, newest.amount + next.amount}
			return
		}
	}
	l.entries = append(l.entries, next)
	if len(l.entries) > maxEntries {
		l.compact()
	}
}

// newest is the time of the last charge.
func (l *slidingLog) newest() micros { return l.entries[len(l.entries)-1].at }

// giveBack undoes a charge that still counts. Merging only moves a charge later, so it is in the
// first entry that is not before it.
func (l *slidingLog) giveBack(now micros, charge entry) bool {
	i := slices.IndexFunc(l.entries, func(e entry) bool { return e.at >= charge.at })
	if i < 0 || charge.at+l.window <= max(now, l.newest()) || !l.sameSlice(l.entries[i], charge) || l.entries[i].amount < charge.amount {
		return false
	}
	l.total -= charge.amount
	if l.entries[i].amount -= charge.amount; l.entries[i].amount == 0 {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
	return true
}

// compact leaves one entry for each slice.
func (l *slidingLog) compact() {
	merged := l.entries[:1]
	for _, e := range l.entries[1:] {
		if last := &merged[len(merged)-1]; l.sameSlice(*last, e) {
			*last = entry{e.at, last.amount + e.amount}
		} else {
			merged = append(merged, e)
		}
	}
	l.entries = merged
}

func (l *slidingLog) sameSlice(a, b entry) bool {
	slice := l.window / slicesPerWindow
	return a.at/slice == b.at/slice
}
