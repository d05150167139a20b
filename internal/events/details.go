package events

import (
	"context"
	"sync/atomic"
	"unicode/utf8"

	"github.com/tollgate/tollgate/decision"
)

const (
	// maxValues is the most arguments, and the most attributes, that one line keeps.
	maxValues = 64 << 10
	// maxQueuedValues is the most that all the waiting lines keep.
	maxQueuedValues = 16 << 20
)

// Unenforced is the LimitsDigest of a replica that enforces no policy.
const Unenforced = "unenforced"

// Details is what a replay needs to know of a call. Only the decision log has them.
type Details struct {
	LimitsDigest string `json:"limits_digest,omitzero"`
	ArgsUnknown  bool   `json:"args_unknown,omitzero"`
	HasAttrs     bool   `json:"has_attrs,omitzero"`
	// Args and Attrs are JSON as text, so that a repeated key or a broken object stays as the engine saw it.
	Args        string   `json:"args,omitzero"`
	Attrs       string   `json:"attrs,omitzero"`
	ArgsLeftOut Omission `json:"args_left_out,omitzero"`
}

// Omission says why a line lacks the arguments and attributes that it was meant to keep.
type Omission string

const (
	tooLarge  Omission = "too_large"
	notUTF8   Omission = "not_utf8"
	queueFull Omission = "queue_full"
)

// Detailer gives one sink the Details of each Check.
type Detailer struct {
	LimitsDigest func(decision.Request) string
	KeepArgs     bool

	queued atomic.Int64 // bytes
}

// Attach returns the sink with details.
func (d *Detailer) Attach(sink Sink) Sink {
	write := sink.Write
	sink.detailer = d
	sink.Write = func(ctx context.Context, batch []Event) int {
		defer d.release(batch...)
		return write(ctx, batch)
	}
	return sink
}

func (q *Queue) receiveDetailed(e Event, req *decision.Request) {
	e.Decision = q.sink.detailer.detailed(e.Decision, req)
	if !q.add(q.bulk, e) {
		q.sink.detailer.release(e)
	}
}

// detailed copies the decision, which the other sinks share.
func (d *Detailer) detailed(shared *Decision, req *decision.Request) *Decision {
	if shared.IsRateLimit() {
		return shared
	}
	own := *shared
	own.Details = Details{LimitsDigest: d.LimitsDigest(*req), ArgsUnknown: req.ArgsUnknown, HasAttrs: len(req.Attrs) > 0}
	if !d.KeepArgs {
		return &own
	}
	args := req.Args
	if len(args) == 0 {
		args = []byte("{}")
	}
	switch size := int64(len(args) + len(req.Attrs)); {
	case max(len(args), len(req.Attrs)) > maxValues:
		own.ArgsLeftOut = tooLarge
	case !utf8.Valid(args) || !utf8.Valid(req.Attrs):
		own.ArgsLeftOut = notUTF8
	case d.queued.Add(size) > maxQueuedValues:
		d.queued.Add(-size)
		own.ArgsLeftOut = queueFull
	default:
		own.Args, own.Attrs = string(args), string(req.Attrs)
	}
	return &own
}

// release frees the room of events that were written or dropped.
func (d *Detailer) release(batch ...Event) {
	for _, e := range batch {
		if e.Decision != nil {
			d.queued.Add(-int64(len(e.Decision.Args) + len(e.Decision.Attrs)))
		}
	}
}
