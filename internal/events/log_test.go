package events

import (
	"bytes"
	"log/slog"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/trace"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
)

// disk takes a number of bytes once it is awake, and is then full.
type disk struct {
	bytes.Buffer
	awake chan struct{}
	room  int
}

func (d *disk) Write(p []byte) (int, error) {
	<-d.awake
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	d.room -= n
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func start(room int) (*Queue, *disk) {
	d := &disk{awake: make(chan struct{}), room: room}
	return Start(DecisionLog(d, slog.New(slog.DiscardHandler))), d
}

func (q *Queue) note(t *testing.T, tool, args string) {
	Bus{q}.Decided(t.Context(), &decision.Request{Tool: tool, Args: []byte(args)}, new(decision.Result), 0)
}

func TestAStuckDiskCostsDecisionsAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // in which a call that blocked would be a deadlock
		l, d := start(1 << 30)
		l.note(t, "first", "")
		synctest.Wait()
		for range l.sink.QueueSize + 10 {
			l.note(t, "more", "")
		}
		Bus{l}.Acted(t.Context(), Suspend, Action{})
		close(d.awake)
		l.Close()
		if lines := strings.Count(d.String(), "\n"); l.Dropped() != 10 || lines != l.sink.QueueSize+2 || !strings.Contains(d.String(), `"event":"suspend"`) {
			t.Errorf("%d lines were written and %d dropped", lines, l.Dropped())
		}
	})
}

func TestAFullDiskTearsOnlyOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, d := start(10)
		close(d.awake)
		for _, tool := range []string{"torn", "lost"} {
			l.note(t, tool, "")
			synctest.Wait()
		}
		d.room = 1 << 20
		l.note(t, "whole", "")
		l.Close()
		if lines := strings.Split(d.String(), "\n"); l.Dropped() != 2 || len(lines) != 3 || !strings.HasPrefix(lines[1], `{"time"`) || !strings.Contains(lines[1], "whole") {
			t.Errorf("%d were dropped, leaving %q", l.Dropped(), lines)
		}
	})
}

func TestAnAgentCannotBreakOrBloatALine(t *testing.T) {
	l, d := start(1 << 20)
	close(d.awake)
	members := []string{`"` + strings.Repeat("k", 1<<20) + `":"value"`}
	for i := range 100 {
		members = append(members, `"`+strconv.Itoa(i)+`":{"nested":1}`)
	}
	l.note(t, "a\n\x1b[2J\u009b\u202e\xff", "{"+strings.Join(members, ",")+"}")
	l.Close()
	got := d.String()
	if len(got) > 1000 || strings.ContainsAny(got[:len(got)-1], "\n\x1b\u009b\u202e") || strings.Contains(got, "value") ||
		strings.Contains(got, "nested") || !strings.Contains(got, `"more_arg_keys":37`) {
		t.Errorf("got %q", got)
	}
}

func TestTheLinesKeepTheirFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, d := start(1 << 20)
		close(d.awake)
		traced := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}}))
		bus := Bus{l}
		bus.Decided(t.Context(), new(decision.Request), new(decision.Result), 0)
		bus.Decided(traced, &decision.Request{Grant: "g", Session: "se", Server: "sv", Tool: "t<é", Args: []byte(`{"b":"value","a":1}`), RequestID: "r", DryRun: true},
			&decision.Result{
				Verdict: decision.Deny, Reason: decision.ReasonRule, Rule: "/x", Message: "m", Policy: "p", PolicyDigest: "d", ApprovalID: "a",
				Replayed: true, Uncounted: true, Shadow: []decision.Finding{{Verdict: decision.Deny, Reason: decision.ReasonHidden, Message: "m", Rule: "/y"}},
			}, 1234567)
		synctest.Wait()
		bus.ApprovalRequested(counters.Approval{})
		bus.Acted(t.Context(), Resume, Action{})
		bus.Acted(traced, Reset, Action{
			By: "b", Grant: "g", Session: "se", Server: "sv", Tool: "t", Policy: "p", Counter: "c", Count: 2, RequestID: "r", ApprovalID: "a", Note: "n", Seconds: 1.5,
		})
		l.Close()
		const want = `{"time":"2000-01-01T00:00:00Z","event":"check","grant":"","server":"","tool":"","arg_keys":[],"policy":"","policy_digest":"","verdict":"","latency_ms":0}
{"time":"2000-01-01T00:00:00Z","event":"check","grant":"g","session":"se","server":"sv","tool":"t<é","arg_keys":["b","a"],"policy":"p","policy_digest":"d","verdict":"deny","reason":"rule","rule":"/x","approval_id":"a","shadow":[{"verdict":"deny","reason":"hidden","rule":"/y"}],"dry_run":true,"replayed":true,"uncounted":true,"request_id":"r","latency_ms":1.234,"trace_id":"01000000000000000000000000000000"}
{"time":"2000-01-01T00:00:00Z","event":"resume"}
{"time":"2000-01-01T00:00:00Z","event":"reset","by":"b","grant":"g","session":"se","server":"sv","tool":"t","policy":"p","counter":"c","count":2,"request_id":"r","approval_id":"a","note":"n","seconds":1.5,"trace_id":"01000000000000000000000000000000"}
`
		if d.String() != want {
			t.Errorf("got:\n%swant:\n%s", d, want)
		}
	})
}
