package events

import (
	"context"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/decision"
)

// sleepingSink returns a sink that waits to be woken, and what it was given.
func sleepingSink(size int, awake <-chan struct{}) (Sink, *[]Details) {
	var got []Details
	return Sink{
		Wants: func(Kind, decision.Verdict) bool { return true }, QueueSize: size, BatchSize: 1,
		Write: func(_ context.Context, batch []Event) int {
			<-awake
			got = append(got, batch[0].Decision.Details)
			return 0
		},
	}, &got
}

func TestOnlyTheDetailedSinkGetsArguments(t *testing.T) {
	awake := make(chan struct{})
	close(awake)
	d := &Detailer{LimitsDigest: func(decision.Request) string { return "d" }, KeepArgs: true}
	for want, req := range map[Details]decision.Request{
		{Args: `{"a": 1, "a"`, Attrs: `{"b":2}`, HasAttrs: true}: {Args: []byte(`{"a": 1, "a"`), Attrs: []byte(`{"b":2}`)},
		{Args: "{}", ArgsUnknown: true}:                          {ArgsUnknown: true},
		{ArgsLeftOut: tooLarge}:                                  {Args: make([]byte, maxValues+1)},
		{ArgsLeftOut: notUTF8}:                                   {Args: []byte("\xff")},
	} {
		log, logged := sleepingSink(1, awake)
		other, seen := sleepingSink(1, awake)
		first, second := Start(d.Attach(log)), Start(other)
		Bus{first, second}.Decided(t.Context(), &req, new(decision.Result), 0)
		first.Close()
		second.Close()
		want.LimitsDigest = "d"
		if (*logged)[0] != want || (*seen)[0] != (Details{}) {
			t.Errorf("the log got %+v and the other sink %+v, want %+v and nothing", *logged, *seen, want)
		}
	}
}

func TestQueuedArgumentsAreBounded(t *testing.T) {
	const fit = maxQueuedValues / maxValues
	args := []byte(strings.Repeat("x", maxValues))
	for _, size := range []int{10, 2 * fit} { // the first drops lines, whose room must come back too
		awake := make(chan struct{})
		d := &Detailer{LimitsDigest: func(decision.Request) string { return "" }, KeepArgs: true}
		sink, got := sleepingSink(size, awake)
		q := Start(d.Attach(sink))
		for range fit + 1 {
			Bus{q}.Decided(t.Context(), &decision.Request{Args: args}, new(decision.Result), 0)
		}
		close(awake)
		q.Close()
		if last := (*got)[len(*got)-1]; (last.ArgsLeftOut == queueFull) != (size > fit) || d.queued.Load() != 0 {
			t.Errorf("a queue of %d: the last line says %q, and %d bytes are still held", size, last.ArgsLeftOut, d.queued.Load())
		}
	}
}
