package e2e

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"google.golang.org/grpc/metadata"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

const callerSpanID = "00f067aa0ba902b7"

// checkInTrace makes a call as part of a sampled trace.
func checkInTrace(t *testing.T, c client, traceID string, request *pb.CheckRequest) *pb.CheckResponse {
	t.Helper()
	ctx := metadata.AppendToOutgoingContext(patiently(t), "traceparent", "00-"+traceID+"-"+callerSpanID+"-01")
	response, err := c.Check(ctx, request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// tracedCall is a call and what its trace must show.
type tracedCall struct {
	request               *pb.CheckRequest
	verdict, reason, rule string
	redisSpans            int
}

func TestSpansJoinTheCallersTrace(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			otlp := startCollector(t, protocol)
			// With an hour between exports, only the flush on stop can deliver the spans.
			g := serveWithEnv(t, append(otlp.env, "OTEL_BSP_SCHEDULE_DELAY=3600000"),
				"--policy", limitsPolicy, "--redis", redistest.Start(t).URL(), "--log-level", "debug")

			const args, rule = `{"token": "` + secret + `"}`, "/tools/send/limits/0"
			traces := map[string]tracedCall{}
			for grant, caller := range map[string]client{"over-grpc": g.client, "over-http": g.overHTTP()} {
				for _, c := range []tracedCall{
					{callWith(grant, "send", args), "allow", "", "", 1},
					{callWith(grant, "send", args), "deny", "rate_limited", rule, 1},
					{callWith(grant, "ping", `{"a": `+secret+`}`), "deny", "invalid_arguments", "", 0},
				} {
					traceID := fmt.Sprintf("%032x", len(traces)+1)
					traces[traceID] = c
					checkInTrace(t, caller, traceID, c.request)
				}
			}
			expectNoSecret(t, "the metrics", g.get(t, "/metrics"))
			if early := otlp.all(); len(early.GetResourceSpans()) != 0 {
				t.Errorf("spans came before the stop, so the flush is untested: %v", early)
			}
			g.stop(t)

			for traceID, c := range traces {
				expectTrace(t, otlp, traceID, c)
			}
			expectNoSecret(t, "the spans", otlp.all().String())
			expectNoSecret(t, "the log", g.Output())
		})
	}
}

func expectTrace(t *testing.T, otlp *collector, traceID string, c tracedCall) {
	t.Helper()
	checks := otlp.spans(traceID, "tollgate.check")
	if len(checks) != 1 || hex.EncodeToString(checks[0].GetParentSpanId()) != callerSpanID {
		t.Fatalf("{%v}: got spans %v, want one under the caller's", c.request, checks)
	}
	for key, want := range map[string]string{
		"tollgate.tool": c.request.GetTool(), "tollgate.grant": c.request.GetGrant(),
		"tollgate.verdict": c.verdict, "tollgate.reason": c.reason, "tollgate.rule": c.rule,
	} {
		if got := attribute(checks[0], key); got != want {
			t.Errorf("{%v}: got %s %q, want %q", c.request, key, got, want)
		}
	}
	charges := otlp.spans(traceID, "redis charge")
	if len(charges) != c.redisSpans {
		t.Errorf("{%v}: got %d Redis spans, want %d", c.request, len(charges), c.redisSpans)
	}
	for _, charge := range charges {
		if !bytes.Equal(charge.GetParentSpanId(), checks[0].GetSpanId()) {
			t.Errorf("{%v}: the Redis span is no child of the check's", c.request)
		}
	}
}

const someTraceID = "4bf92f3577b34da6a3ce929d0e0e4736"

func TestExportCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, off := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none"} {
		t.Run(off, func(t *testing.T) {
			otlp := startCollector(t, "http/protobuf")
			g := serveWithEnv(t, append(otlp.env, off), "--policy", limitsPolicy)
			checkInTrace(t, g.client, someTraceID, call("alice", "send"))
			g.stop(t)
			if got := otlp.all(); len(got.GetResourceSpans()) != 0 {
				t.Errorf("got spans: %v", got)
			}
		})
	}
}

// An exporter that nobody configured would dial OTLP's default ports, so the test holds those.
func TestNothingIsExportedUnasked(t *testing.T) {
	t.Parallel()
	var listeners []net.Listener
	for _, addr := range []string{"127.0.0.1:4317", "127.0.0.1:4318", "[::1]:4317", "[::1]:4318"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
		if errors.Is(err, syscall.EADDRINUSE) {
			t.Skipf("another program has %s", addr)
		} else if err == nil { // IPv6 may be off
			t.Cleanup(func() { _ = listener.Close() })
			listeners = append(listeners, listener)
		}
	}
	if len(listeners) == 0 {
		t.Fatal("cannot listen on OTLP's default ports")
	}

	g := serve(t, limitsPolicy)
	checkInTrace(t, g.client, someTraceID, call("alice", "send"))
	g.stop(t)
	for _, listener := range listeners {
		expectNeverDialed(t, listener)
	}
}

// expectNeverDialed needs no waiting: connections are accepted in order, so its own must come first.
func expectNeverDialed(t *testing.T, listener net.Listener) {
	t.Helper()
	own, err := new(net.Dialer).DialContext(patiently(t), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	first, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if first.RemoteAddr().String() != own.LocalAddr().String() {
		t.Errorf("something connected to %v", listener.Addr())
	}
}
