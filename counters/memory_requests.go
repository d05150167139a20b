package counters

import "context"

type memoryRecord struct {
	digest   [16]byte
	expires  micros
	refunded bool
	receipts []receipt
}

func (r *memoryRecord) expiry() micros { return r.expires }

// receipt holds the counter itself, so that one made later under the same key is not taken for it.
type receipt struct {
	key     Key
	counter *memoryCounter
	entry
}

// repeat says what a request's earlier record makes of it, if there is one.
func (m *memory) repeat(now micros, request *Request) (Status, bool) {
	if request == nil {
		return 0, false
	}
	switch r, ok := m.records.live(now, request.RequestKey); {
	case !ok:
		return 0, false
	case r.digest != request.Digest:
		return Reused, true
	case r.refunded:
		return Refunded, true
	default:
		return Replayed, true
	}
}

// record notes the charges that a call has just paid.
func (m *memory) record(now micros, call Call) {
	if call.Request == nil {
		return
	}
	r := &memoryRecord{digest: call.Request.Digest, expires: now + micros(call.Request.TTL.Microseconds())}
	for _, charge := range call.Charges {
		if c := m.counters.items[charge.Key]; charge.Cost > 0 {
			r.receipts = append(r.receipts, receipt{charge.Key, c, entry{c.newest(), charge.Cost}})
		}
	}
	m.records.put(call.Request.RequestKey, r)
}

func (m *memory) Refund(_ context.Context, request RequestKey) (returned bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	r, ok := m.records.live(now, request)
	if !ok {
		return false, nil
	}
	for _, paid := range r.receipts {
		if c := m.counters.items[paid.key]; c == paid.counter && c.giveBack(now, paid.entry) {
			if returned = true; len(c.entries) == 0 {
				delete(m.counters.items, paid.key)
			}
		}
	}
	r.refunded, r.receipts = true, nil
	return returned, nil
}
