package redisstore

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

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
