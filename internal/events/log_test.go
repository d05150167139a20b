package events

import (
	"bytes"
	"log/slog"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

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
	args := `{"` + strings.Repeat("k", 1<<20) + `":"value"`
	for i := range 100 {
		args += `,"` + strconv.Itoa(i) + `":{"nested":1}`
	}
	l.note(t, "a\n\x1b[2J\u009b\u202e\xff", args+"}")
	l.Close()
	got := d.String()
	if len(got) > 1000 || strings.ContainsAny(got[:len(got)-1], "\n\x1b\u009b\u202e") || strings.Contains(got, "value") ||
		strings.Contains(got, "nested") || !strings.Contains(got, `"more_arg_keys":37`) {
		t.Errorf("got %q", got)
	}
}
