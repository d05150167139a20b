package events

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

// DecisionLog writes a JSON line for each decision, warning and action.
func DecisionLog(out io.Writer, log *slog.Logger) Sink {
	l := &decisionLog{out: out, log: log, warn: rate.Sometimes{Interval: 10 * time.Second}}
	return Sink{
		Wants: func(kind Kind, _ decision.Verdict) bool { return kind != ApprovalRequest },
		Write: l.write, QueueSize: 8192, BatchSize: 128,
		Metric: "tollgate.decision_log.dropped", Help: "Lines that the decision log could not write.",
	}
}

type decisionLog struct {
	out   io.Writer
	log   *slog.Logger
	warn  rate.Sometimes
	lines []byte
	torn  bool // the last write ended inside a line
}

func (l *decisionLog) write(_ context.Context, batch []Event) (lost int) {
	l.lines = l.lines[:0]
	for _, e := range batch {
		switch e.Kind {
		case Check:
			l.lines = appendLine(l.lines, e, e.Decision)
		case Warning:
			l.lines = appendLine(l.lines, e, e.Crossing)
		default:
			l.lines = appendLine(l.lines, e, e.Action)
		}
	}
	var n int
	var err error
	if l.torn {
		_, err = l.out.Write([]byte("\n"))
	}
	if err == nil {
		n, err = l.out.Write(l.lines)
		l.torn = n > 0 && l.lines[n-1] != '\n'
	}
	if err != nil {
		l.warn.Do(func() { l.log.Error("the decision log is losing lines", "error", err) })
	}
	return bytes.Count(l.lines[n:], []byte("\n"))
}

func appendLine[Body Decision | Crossing | Action](b []byte, e Event, body *Body) []byte {
	line := struct {
		Time    time.Time `json:"time"`
		Kind    Kind      `json:"event"`
		Body    *Body     `json:",embed"` //nolint:staticcheck // it predates embed
		TraceID string    `json:"trace_id,omitzero"`
	}{Time: e.Time.UTC(), Kind: e.Kind, Body: body}
	if e.TraceID.IsValid() {
		line.TraceID = e.TraceID.String()
	}
	text, _ := json.Marshal(line, jsontext.AllowInvalidUTF8(true)) // plain structs cannot fail
	return append(append(b, safetext.JSON(string(text))...), '\n')
}

// file follows its path, so that it can be rotated by renaming, with no signal.
type file struct {
	path string
	open *os.File
	info os.FileInfo
}

// OpenFile opens a file to append to. It stays open until the process ends.
func OpenFile(path string) (io.Writer, error) {
	f := &file{path: path}
	return f, f.reopen()
}

func (f *file) reopen() error {
	fresh, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if f.open != nil {
		_ = f.open.Close()
	}
	f.open = fresh
	f.info, err = fresh.Stat()
	return err
}

func (f *file) Write(p []byte) (int, error) {
	if info, err := os.Stat(f.path); err != nil || !os.SameFile(info, f.info) {
		_ = f.reopen() // until that works, the old file is better than none
	}
	return f.open.Write(p)
}
