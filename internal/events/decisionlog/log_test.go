package decisionlog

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
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func start(room int) (*Log, *disk) {
	d := &disk{awake: make(chan struct{}), room: room}
	return New(d, slog.New(slog.DiscardHandler)), d
}

func (l *Log) note(t *testing.T, tool, args string) {
	l.Decision(t.Context(), &decision.Request{Tool: tool, Args: []byte(args)}, new(decision.Result), 0)
}

func TestAStuckDiskCostsDecisionsAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // in which a call that blocked would be a deadlock
		l, d := start(1 << 30)
		l.note(t, "first", "")
		synctest.Wait()
		for range queueSize + 10 {
			l.note(t, "more", "")
		}
		l.Action(t.Context(), Action{Kind: Suspend})
		close(d.awake)
		l.Close()
		if lines := strings.Count(d.String(), "\n"); l.Dropped() != 10 || lines != queueSize+2 || !strings.Contains(d.String(), `"event":"suspend"`) {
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
