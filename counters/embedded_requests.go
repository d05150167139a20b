package counters

import (
	"cmp"
	"context"
	"strconv"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

var recordTable = kv.NewTable[*record]("request", false)

// record is what an allowed request leaves behind.
type record struct {
	Digest   [16]byte
	Expires  micros
	Replays  micros // until then
	Ended    bool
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
	case rec.Ended || rec.Replays <= tx.Now():
		a.out = Outcome{Status: Refunded, Used: a.out.Used}
	default:
		a.out = Outcome{Status: Replayed, Used: a.out.Used}
	}
}

func (requestOp) apply(tx *kv.Tx, a *attempt) {
	if r := a.Request; r != nil {
		expires, replays := tx.Now()+micros(r.TTL.Microseconds()), tx.Now()+micros(cmp.Or(r.Lease, r.TTL).Microseconds())
		recordRow(tx, r.RequestKey).Put(&record{Digest: r.Digest, Expires: expires, Replays: replays, Receipts: a.receipts})
	}
}

// ended keeps only what refuses the id. The call's approval stays used, since it was given for one try, and its
// places under the cap stay taken, since the counters may have other charges.
func (r *record) ended() *record { return &record{Digest: r.Digest, Expires: r.Expires, Ended: true} }

func (s *embedded) Refund(ctx context.Context, request RequestKey) (returned bool, err error) {
	err = s.db.Update(ctx, func(tx *kv.Tx) {
		row := recordRow(tx, request)
		if rec, ok := row.Get(); ok && !rec.Ended {
			for _, paid := range rec.Receipts {
				returned = paid.giveBack(tx, paid.Entry.Amount) || returned
			}
			row.Put(rec.ended())
		}
	})
	return returned, err
}

func (s *embedded) Settle(ctx context.Context, settlement Settlement) (settled Settled, _ error) {
	refusal := settlement.Validate()
	if refusal != nil {
		return Settled{}, refusal
	}
	err := s.db.Update(ctx, func(tx *kv.Tx) {
		row := recordRow(tx, settlement.RequestKey)
		rec, ok := row.Get()
		if !ok || rec.Ended {
			return
		}
		charged := make([]Key, len(rec.Receipts))
		for i := range rec.Receipts {
			charged[i] = rec.Receipts[i].Key
		}
		if refusal = settlement.Fits(charged); refusal != nil {
			return
		}
		for _, paid := range rec.Receipts {
			if more := settlement.Costs.On(&paid.Key, paid.Entry.Amount) - paid.Entry.Amount; more > 0 {
				settled.Excess = append(settled.Excess, paid.addExcess(tx, more))
			} else {
				paid.giveBack(tx, -more)
			}
		}
		row.Put(rec.ended())
		settled.Ended = true
	})
	if err != nil {
		return Settled{}, err
	}
	return settled, refusal
}
