package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector is an OTLP trace receiver that ends with its test.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	// env points a replica here.
	env []string

	mu       sync.Mutex
	received []*tracepb.ResourceSpans
}

// startCollector takes a value of OTEL_EXPORTER_OTLP_PROTOCOL.
func startCollector(t *testing.T, protocol string) *collector {
	t.Helper()
	c := &collector{}
	var endpoint string
	if protocol == "grpc" {
		server, listener := grpc.NewServer(), listen(t)
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		endpoint = "http://" + listener.Addr().String()
	} else {
		mux := http.NewServeMux()
		mux.Handle("POST /v1/traces", c)
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		endpoint = server.URL
	}
	c.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
	return c
}

// listen holds a free loopback port until the test ends.
func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (c *collector) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, r.GetResourceSpans()...)
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || proto.Unmarshal(body, &request) != nil {
		http.Error(w, "not OTLP", http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
	w.Header().Set("Content-Type", "application/x-protobuf")
}

// all returns everything received so far.
func (c *collector) all() *tracepb.TracesData {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &tracepb.TracesData{ResourceSpans: slices.Clone(c.received)}
}

// spans returns a trace's spans of one name.
func (c *collector) spans(traceID, name string) []*tracepb.Span {
	var spans []*tracepb.Span
	for _, resource := range c.all().GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if hex.EncodeToString(span.GetTraceId()) == traceID && span.GetName() == name {
					spans = append(spans, span)
				}
			}
		}
	}
	return spans
}

func attribute(span *tracepb.Span, key string) string {
	for _, a := range span.GetAttributes() {
		if a.GetKey() == key {
			return a.GetValue().GetStringValue()
		}
	}
	return ""
}
