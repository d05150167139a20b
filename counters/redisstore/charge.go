package redisstore

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/counters"
)

// Charge implements counters.Store. If ctx carries a recording span, it adds a child span.
func (s *Store) Charge(ctx context.Context, call counters.Call) (counters.Outcome, error) {
	span := startSpan(ctx, len(call.Charges))
	outcome, err := s.finish(s.start(ctx, &call), &call)
	span.end(err != nil)
	return outcome, err
}

// ChargeBatch implements counters.Store. It stops after a call that needs approval. One that spans a
// cluster's slots goes alone, so that its neighbours use none of its time.
func (s *Store) ChargeBatch(ctx context.Context, calls []counters.Call) []counters.Answer {
	jobs, charges := make([]*job, 0, len(calls)), 0
	for i := range calls {
		j := s.start(ctx, &calls[i])
		if j.stages != nil && i > 0 {
			break // nothing of it is queued
		}
		if jobs, charges = append(jobs, j), charges+len(j.charges); j.ticket != nil || j.stages != nil {
			break
		}
	}
	span := startSpan(ctx, charges)
	answers := make([]counters.Answer, len(jobs))
	for i, j := range jobs {
		answers[i].Outcome, answers[i].Err = s.finish(j, &calls[i])
	}
	span.end(slices.ContainsFunc(answers, func(a counters.Answer) bool { return a.Err != nil }))
	return answers
}

// start queues a call, unless it has to go in stages.
func (s *Store) start(ctx context.Context, call *counters.Call) *job {
	if err := call.Validate(); err != nil || isFree(call) {
		return &job{refusal: err}
	}
	n, err := s.networkWithin(patience{ctx, call.Deadline})
	if err != nil {
		return &job{refusal: err}
	}
	j := s.jobFor(ctx, call)
	if n.cluster != nil && j.spansSlots() {
		j.stages = stagesOf(j)
	} else {
		j.refusal = n.submit(j)
	}
	return j
}

func (s *Store) jobFor(ctx context.Context, call *counters.Call) *job {
	j, _ := spareJobs.Get().(*job)
	j.patience, j.dryRun, j.charges = patience{ctx, call.Deadline}, call.DryRun, j.few[:0]
	for i := range call.Charges {
		c := &call.Charges[i]
		j.charges = append(j.charges, charge{s.keys.counter(&c.Key), min(c.Cost, counters.MaxAmount+1), c.Max, c.Key.Window})
	}
	if r := call.Request; r != nil {
		j.record = &record{key: s.keys.request(r.RequestKey), state: committed, ttl: r.TTL, attempt: randomNumber(), digest: r.Digest}
	}
	if a := call.Approval; a != nil {
		j.ticket = s.keys.ticket(a.Grant, digestOf(a))
	}
	return j
}

func isFree(call *counters.Call) bool {
	return len(call.Charges) == 0 && call.Request == nil && call.Approval == nil
}

// finish waits for a call that was started, and does whatever else it takes.
func (s *Store) finish(j *job, call *counters.Call) (counters.Outcome, error) {
	if j.refusal != nil {
		return counters.Outcome{}, j.refusal
	} else if isFree(call) {
		return counters.Outcome{Status: counters.Allowed}, nil
	}
	n := s.discovery.found.Load()
	outcome, err := s.decide(n, j)
	if outcome.Status == counters.Held {
		ctx, cancel := j.context()
		defer cancel()
		return s.hold(ctx, n, j.ticket, *call.Approval, call.DryRun)
	} else if err == nil && n.cluster == nil { // on a cluster, detached work may still read it
		j.recycle()
	}
	return outcome, err
}

func (s *Store) decide(n *network, j *job) (counters.Outcome, error) {
	if j.stages != nil {
		return s.chargeInStages(n, j, j.stages)
	}
	got, err := n.collect(j)
	if err != nil {
		return counters.Outcome{}, err
	}
	if got.status == statusPending || got.status == statusAbandoned { // from a try under another policy
		return s.chargeInStages(n, j, stagesOf(j))
	}
	return got.outcome()
}

// chargeSpan holds nil unless the caller's span is recorded.
type chargeSpan struct{ span trace.Span }

func startSpan(ctx context.Context, charges int) chargeSpan {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return chargeSpan{}
	}
	tracer := parent.TracerProvider().Tracer("github.com/tollgate/tollgate/counters/redisstore")
	_, span := tracer.Start(ctx, "redis charge", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "redis"),
		attribute.String("db.operation.name", "EVALSHA"),
		attribute.Int("tollgate.counters", charges),
	))
	return chargeSpan{span}
}

func (s chargeSpan) end(failed bool) {
	if s.span == nil {
		return
	}
	if failed {
		// Not the error's text: it may quote a key, and a key may hold an argument's value.
		s.span.SetStatus(codes.Error, "store unavailable")
	}
	s.span.End()
}
