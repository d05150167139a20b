package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

type protocol string

const (
	off      protocol = ""
	overGRPC protocol = "grpc"
	overHTTP protocol = "http/protobuf"
)

// otlpProtocol says how a signal ("TRACES" or "METRICS") is exported. The specification would export
// to localhost by default; here an exporter or an endpoint must be named.
func otlpProtocol(signal string) (protocol, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	wanted := os.Getenv(variable) == "" && setting("ENDPOINT") != ""
	for name := range strings.SplitSeq(strings.ToLower(os.Getenv(variable)), ",") {
		switch name = strings.TrimSpace(name); name {
		case "otlp":
			wanted = true
		case "", "none", "prometheus": // /metrics is always served
		default:
			otel.Handle(fmt.Errorf("%s=%s is not supported; use otlp or none", variable, name))
		}
	}
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return off, nil
	}
	p := cmp.Or(protocol(strings.ToLower(setting("PROTOCOL"))), overHTTP)
	if p != overGRPC && p != overHTTP {
		return off, fmt.Errorf("the OTLP protocol %q is not supported; use %s or %s", p, overGRPC, overHTTP)
	}
	return p, nil
}

// spanExporter returns nil if spans are not exported.
func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch p, err := otlpProtocol("TRACES"); p {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

// metricExporter returns nil if metrics are not pushed.
func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch p, err := otlpProtocol("METRICS"); p {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}
