package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/decision"
)

// Observer is an engine whose decisions are traced, counted and timed.
type Observer struct {
	*decision.Engine
	log    *slog.Logger
	tracer trace.Tracer // nil unless spans are exported

	decisions metric.Int64Counter
	uncounted metric.Int64Counter
	shadowed  metric.Int64Counter
	duration  metric.Float64Histogram
	labels    sync.Map // series to *labels

	outage    outageLog
	logShadow *rate.Limiter
}

// series holds only what the policies bound. Grants and tools are the agent's to multiply.
type series struct {
	verdict decision.Verdict
	reason  decision.Reason
	policy  string
}

// labels is built once for each series, since building attribute sets is slower than deciding.
type labels struct {
	count []metric.AddOption
	time  []metric.RecordOption
}

// Observe wraps an engine.
func (t *Telemetry) Observe(engine *decision.Engine) (*Observer, error) {
	o := &Observer{Engine: engine, log: t.log, outage: outageLog{log: t.log}, logShadow: rate.NewLimiter(10, 100)}
	if t.traces != nil {
		o.tracer = t.traces.Tracer(scope)
	}
	meter := t.meters.Meter(scope)
	var countErr, uncountedErr, shadowErr, timeErr error
	o.decisions, countErr = meter.Int64Counter("tollgate.decisions", metric.WithUnit("{decision}"),
		metric.WithDescription("Decisions, dry runs excluded."))
	o.uncounted, uncountedErr = meter.Int64Counter("tollgate.uncounted.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that passed unchecked because the store was away."))
	o.shadowed, shadowErr = meter.Int64Counter("tollgate.shadow.decisions", metric.WithUnit("{decision}"),
		metric.WithDescription("Calls that shadow rules would not have allowed."))
	o.duration, timeErr = meter.Float64Histogram("tollgate.decision.duration", metric.WithUnit("s"),
		metric.WithDescription("Time to decide a call, the store included."),
		metric.WithExplicitBucketBoundaries(.00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1))
	return o, errors.Join(countErr, uncountedErr, shadowErr, timeErr)
}

// Check is the engine's Check.
func (o *Observer) Check(ctx context.Context, req decision.Request) (decision.Result, error) {
	start := time.Now()
	var span trace.Span
	if o.tracer != nil {
		ctx, span = o.tracer.Start(ctx, "tollgate.check", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
	}
	result, err := o.Engine.Check(ctx, req)
	if span != nil && span.IsRecording() {
		describe(span, &req, &result, err)
	}
	if err != nil {
		return result, err
	}
	if result.Cause != nil && ctx.Err() == nil {
		o.outage.failed(result.Cause)
	} else if len(result.Limits) > 0 {
		o.outage.worked()
	}
	if !req.DryRun {
		l := o.labelsFor(series{result.Verdict, result.Reason, result.Policy})
		o.decisions.Add(ctx, 1, l.count...)
		o.duration.Record(ctx, time.Since(start).Seconds(), l.time...)
		if result.Uncounted {
			o.uncounted.Add(ctx, 1)
		}
		if len(result.Shadow) > 0 {
			o.observeShadow(ctx, &req, &result)
		}
	}
	return result, nil
}

func (o *Observer) observeShadow(ctx context.Context, req *decision.Request, result *decision.Result) {
	first := result.Shadow[0]
	o.shadowed.Add(ctx, 1, o.labelsFor(series{first.Verdict, first.Reason, result.Policy}).count...)
	if o.logShadow.Allow() {
		o.log.Info("a shadow rule fired", "grant", req.Grant, "tool", req.Tool, "policy", result.Policy,
			"verdict", first.Verdict, "reason", first.Reason, "rule", first.Rule)
	}
}

func (o *Observer) labelsFor(s series) *labels {
	cached, _ := o.labels.Load(s)
	l, ok := cached.(*labels)
	if !ok {
		verdict := attribute.String("verdict", string(s.verdict))
		l = &labels{
			[]metric.AddOption{metric.WithAttributes(verdict, attribute.String("reason", string(s.reason)), attribute.String("policy", s.policy))},
			[]metric.RecordOption{metric.WithAttributes(verdict)},
		}
		o.labels.Store(s, l)
	}
	return l
}

// describe leaves out the arguments, and the message and cause, which may hint at them.
func describe(span trace.Span, req *decision.Request, result *decision.Result, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		return
	}
	if result.Cause != nil {
		span.SetStatus(codes.Error, "store unavailable")
	}
	span.SetAttributes(
		attribute.String("tollgate.tool", req.Tool),
		attribute.String("tollgate.grant", req.Grant),
		attribute.String("tollgate.server", req.Server),
		attribute.String("tollgate.policy", result.Policy),
		attribute.String("tollgate.verdict", string(result.Verdict)),
		attribute.String("tollgate.reason", string(result.Reason)),
		attribute.String("tollgate.rule", result.Rule),
		attribute.Bool("tollgate.dry_run", req.DryRun),
		attribute.Bool("tollgate.replayed", result.Replayed),
		attribute.Bool("tollgate.uncounted", result.Uncounted),
	)
	if len(result.Shadow) > 0 {
		first := result.Shadow[0]
		span.SetAttributes(
			attribute.String("tollgate.shadow.verdict", string(first.Verdict)),
			attribute.String("tollgate.shadow.reason", string(first.Reason)),
			attribute.String("tollgate.shadow.rule", first.Rule),
		)
	}
}
