package counters

import "maps"

const (
	sweepSample   = 32
	sweepInterval = micros(10_000)
)

// expiring is a map whose items are freed some time after they expire. Freeing is only
// housekeeping: readers must check the time themselves. The zero value is empty.
type expiring[K comparable, V interface{ expiry() micros }] struct {
	items   map[K]V
	peak    int
	sweptAt micros
}

func (e *expiring[K, V]) put(key K, item V) {
	if e.items == nil {
		e.items = map[K]V{}
	}
	e.items[key] = item
	e.peak = max(e.peak, len(e.items))
}

// live returns an item that has not expired.
func (e *expiring[K, V]) live(now micros, key K) (V, bool) {
	item, ok := e.items[key]
	return item, ok && item.expiry() > now
}

// sweep walks the map from a random place and stops once it meets mostly live items. Its cost is
// thus proportional to what it frees, and it needs no goroutine or index.
func (e *expiring[K, V]) sweep(now micros) {
	if since := now - e.sweptAt; since >= 0 && since < sweepInterval {
		return
	}
	e.sweptAt = now
	credit := sweepSample
	for key, item := range e.items {
		if item.expiry() <= now {
			delete(e.items, key)
			credit += 4
		} else if credit--; credit == 0 {
			break
		}
	}
	// A Go map never shrinks, and maps.Clone keeps the size.
	if len(e.items) < e.peak/4 {
		e.items, e.peak = maps.Collect(maps.All(e.items)), len(e.items)
	}
}
