package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/decision/remote"
	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/faultproxy"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func dialRemote(t *testing.T, address string, options remote.Options) *remote.Client {
	t.Helper()
	if options.Timeout == 0 {
		options.Timeout = time.Minute
	}
	c, err := remote.New(address, options)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func ask(t *testing.T, c *remote.Client, tool, requestID string) decision.Result {
	t.Helper()
	result, err := c.Check(patiently(t), decision.Request{Grant: "alice", Tool: tool, RequestID: requestID})
	check(t, err)
	return result
}

func TestTheGoClientAnswersAsAnEngine(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--tokens", tokensFile(t))
	c := dialRemote(t, g.GRPCAddr, remote.Options{Token: func() string { return checkToken }})

	if got := ask(t, c, "send", "1"); !got.Allowed() || len(got.Limits) != 1 || got.Limits[0].Remaining() != 0 {
		t.Errorf("got %+v", got)
	}
	if got := ask(t, c, "send", "2"); got.Reason != decision.ReasonRateLimited || got.RetryAfter <= 0 {
		t.Errorf("got %+v", got)
	}
	if refunded, err := c.Refund(patiently(t), "alice", "1"); !refunded || err != nil {
		t.Errorf("got %v, %v", refunded, err)
	}
	if tools, err := c.FilterTools(patiently(t), "alice", "", []string{"drop_table", "\xff", "send"}); err != nil || !slices.Equal(tools, []string{"send"}) {
		t.Errorf("got %q, %v", tools, err)
	}
	if _, err := c.Check(patiently(t), decision.Request{Grant: "alice"}); !errors.Is(err, decision.ErrInvalidRequest) {
		t.Errorf("got %v", err)
	}
	if got, err := c.Check(patiently(t), decision.Request{Grant: "alice", Tool: "ping", Args: []byte("{\"a\":\"\xff\"}")}); got.Reason != decision.ReasonInvalidArguments {
		t.Errorf("got %+v, %v", got, err)
	}
	// Wrong credentials are no outage, so they never fail open.
	open := dialRemote(t, g.GRPCAddr, remote.Options{OnUnreachable: decision.Allow})
	if got, err := open.Check(patiently(t), decision.Request{Grant: "alice", Tool: "ping"}); err == nil || got.Allowed() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheGoClientRetriesOnlyWithARequestID(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy)
	for i, id := range []string{"", "1"} {
		network := faultproxy.Start(t, g.GRPCAddr)
		c := dialRemote(t, network.Addr, remote.Options{})
		ask(t, c, "ping", "")
		hold, results := network.HoldReplies(), make(chan decision.Result)
		go func() {
			result, _ := c.Check(patiently(t), decision.Request{Grant: "alice", Tool: "fetch", RequestID: id})
			results <- result
		}()
		testenv.Eventually(t, "the call is charged", func() bool { return g.usage(t, &pb.ListCountersRequest{})["alice/fetches"] > float64(i) })
		network.DropNextReply()
		hold.Release()
		if got := <-results; id == "" && got.Reason != remote.ReasonUnreachable || id != "" && !got.Replayed {
			t.Errorf("with the id %q: got %+v", id, got)
		}
		g.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/fetches": float64(i + 1)})
	}
}

func TestTheGoClientUsesEveryReplicaThatIsUp(t *testing.T) {
	t.Parallel()
	a, b := serve(t, limitsPolicy), serve(t, limitsPolicy)
	c := dialRemote(t, a.GRPCAddr+","+b.GRPCAddr, remote.Options{})
	testenv.Eventually(t, "both replicas have had a call", func() bool {
		ask(t, c, "fetch", "")
		return len(a.usage(t, &pb.ListCountersRequest{})) > 0 && len(b.usage(t, &pb.ListCountersRequest{})) > 0
	})
	a.stop(t)
	for range 10 {
		if got := ask(t, c, "ping", "again"); !got.Allowed() {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestTheGoClientDeniesWhenNothingAnswers(t *testing.T) {
	t.Parallel()
	silent := listen(t).Addr().String()
	got := ask(t, dialRemote(t, silent, remote.Options{Timeout: 50 * time.Millisecond}), "ping", "")
	if got.Verdict != decision.Deny || got.Reason != remote.ReasonUnreachable || !errors.Is(got.Cause, remote.ErrUnreachable) {
		t.Errorf("got %+v", got)
	}
	got = ask(t, dialRemote(t, silent, remote.Options{Timeout: 50 * time.Millisecond, OnUnreachable: decision.Allow}), "ping", "")
	if !got.Allowed() || !got.Uncounted {
		t.Errorf("got %+v", got)
	}
}

func TestAdaptersAndTheGoClientJoinTheCallersTrace(t *testing.T) {
	t.Parallel()
	spans := startCollector(t, "grpc")
	g := serveWithEnv(t, spans.env, "--policy", proxyFolder)
	ids := []trace.TraceID{{1}, {2}, {3}}
	parent := func(id trace.TraceID) string { return "00-" + id.String() + "-0000000000000001-01" }

	ctx := trace.ContextWithSpanContext(patiently(t), trace.NewSpanContext(trace.SpanContextConfig{TraceID: ids[0], SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled}))
	_, err := dialRemote(t, g.GRPCAddr, remote.Options{}).Check(ctx, decision.Request{Grant: "alice", Tool: "echo"})
	check(t, err)
	post(t, g.forwardAuth(), callText("1", "echo"), append(asAlice, "Traceparent", parent(ids[1]))...)
	post(t, g.forwardAuth(), `{"id":1,"method":"tools/call","params":{"name":"echo","_meta":{"traceparent":"`+parent(ids[2])+`"}}}`, asAlice...)
	g.stop(t)
	for _, id := range ids {
		if len(spans.spans(id.String(), "tollgate.check")) != 1 {
			t.Errorf("the trace %v has no check", id)
		}
	}
}
