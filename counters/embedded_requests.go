package counters

import (
	"strconv"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

var recordTable = kv.NewTable[*record]("request", false)

// record is what an allowed request leaves behind.
type record struct {
	Digest   [16]byte
	Expires  micros
	Refunded bool
	Receipts []receipt
}

func (r *record) Expiry() micros { return r.Expires }

func recordRow(tx *kv.Tx, k RequestKey) kv.Row[*record] {
	return recordTable.Row(tx, k.Grant, k.ID, strconv.FormatBool(k.Shadow))
}

// requestOp keeps a request from being charged twice.
type requestOp struct{}

func (requestOp) check(tx *kv.Tx, a *attempt) {
	if a.Request == nil {
		return
	}
	switch rec, ok := recordRow(tx, a.Request.RequestKey).Get(); {
	case !ok:
	case rec.Digest != a.Request.Digest:
		a.out = Outcome{Status: Reused, Used: a.out.Used}
	case rec.Refunded:
		a.out = Outcome{Status: Refunded, Used: a.out.Used}
	default:
		a.out = Outcome{Status: Replayed, Used: a.out.Used}
	}
}

func (requestOp) apply(tx *kv.Tx, a *attempt) {
	if r := a.Request; r != nil {
		recordRow(tx, r.RequestKey).Put(&record{Digest: r.Digest, Expires: tx.Now() + micros(r.TTL.Microseconds()), Receipts: a.receipts})
	}
}

func (requestOp) undo(tx *kv.Tx, request RequestKey, rec *record) bool {
	recordRow(tx, request).Put(&record{Digest: rec.Digest, Expires: rec.Expires, Refunded: true})
	return false
}
