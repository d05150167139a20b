package wire

import (
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/rpc"
)

// appendResult appends the bytes of rpc.EncodeResult's message. For a call that is simply allowed it builds no
// message, which would cost as much as deciding. A test holds it to the field numbers of decision.proto.
func appendResult(b []byte, r *decision.Result) ([]byte, error) {
	if !r.Allowed() || r.Reason != "" || r.Message != "" || r.Rule != "" || r.RetryAfter != 0 ||
		r.ApprovalID != "" || r.Replayed || r.Uncounted || r.NeedsSettle || r.SettleFrom != nil || r.Shadow != nil || r.Steps != nil {
		return proto.MarshalOptions{}.MarshalAppend(b, rpc.EncodeResult(r))
	}
	b = appendVarint(b, 1, uint64(tollgatev1.Verdict_VERDICT_ALLOW))
	for i := range r.Limits {
		var scratch [128]byte
		b = appendBytes(b, 6, appendLimit(scratch[:0], &r.Limits[i]))
	}
	return appendBytes(appendBytes(b, 8, r.Policy), 9, r.PolicyDigest), nil
}

// appendResults appends the bytes of a CheckBatchResponse.
func appendResults(b []byte, results []decision.Result) (_ []byte, err error) {
	var one []byte
	for i := 0; i < len(results) && err == nil; i++ {
		one, err = appendResult(one[:0], &results[i])
		b = appendElement(b, one)
	}
	return b, err
}

// appendElement adds a check or a result to a batch.
func appendElement(b, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, elementField, protowire.BytesType), message)
}

func appendLimit(b []byte, l *decision.Limit) []byte {
	var window [16]byte
	b = appendVarint(appendBytes(b, 1, l.Counter), 2, uint64(rpc.Scopes.Encode(l.Scope)))
	b = appendBytes(b, 3, appendVarint(window[:0], 1, uint64(l.Window/time.Second)))
	b = appendAmount(appendAmount(appendAmount(b, 4, l.Max), 5, l.Used), 6, l.Remaining())
	if l.Calendar.Period != "" {
		b = appendBytes(appendVarint(b, 7, uint64(rpc.Periods.Encode(l.Calendar.Period))), 8, l.Calendar.Zone)
	}
	if l.Concurrent {
		b = appendVarint(b, 9, 1)
	}
	return b
}

func appendVarint(b []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), n)
}

func appendAmount(b []byte, field protowire.Number, amount counters.Amount) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(b, field, protowire.Fixed64Type), math.Float64bits(amount.Float64()))
}

func appendBytes[T string | []byte](b []byte, field protowire.Number, value T) []byte {
	if len(value) == 0 {
		return b
	}
	return append(protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(len(value))), value...)
}
