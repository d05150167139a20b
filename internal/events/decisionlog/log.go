// Package decisionlog writes a JSON line for each decision and admin action. It drops lines rather
// than make a caller wait.
package decisionlog

import (
	"bytes"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/internal/format/safetext"
)

const (
	queueSize = 8192
	// batchSize is about how many bytes go in one write.
	batchSize = 64 << 10
	// closePatience is how long a stuck disk may delay a stop.
	closePatience = 2 * time.Second
)

// Log is a decision log.
type Log struct {
	out io.Writer
	log *slog.Logger
	// Actions have a queue of their own, so that a flood of calls cannot crowd them out.
	decisions, actions chan line
	closing, closed    chan struct{}
	dropped            atomic.Int64
	warn               rate.Sometimes
	torn               bool // the last write ended inside a line
}

// New starts a log.
func New(out io.Writer, log *slog.Logger) *Log {
	l := &Log{
		out: out, log: log, decisions: make(chan line, queueSize), actions: make(chan line, queueSize),
		closing: make(chan struct{}), closed: make(chan struct{}), warn: rate.Sometimes{Interval: 10 * time.Second},
	}
	go l.run()
	return l
}

// Dropped counts the lines that were not written.
func (l *Log) Dropped() int64 { return l.dropped.Load() }

// Close writes what is queued.
func (l *Log) Close() {
	close(l.closing)
	select {
	case <-l.closed:
	case <-time.After(closePatience):
	}
}

func (l *Log) add(queue chan<- line, entry line) {
	select {
	case queue <- entry:
	default:
		l.dropped.Add(1)
	}
}

func (l *Log) run() {
	defer close(l.closed)
	var batch []byte
	for {
		select {
		case entry := <-l.decisions:
			batch = entry.appendTo(batch)
		case entry := <-l.actions:
			batch = entry.appendTo(batch)
		case <-l.closing:
			if len(batch)+len(l.decisions)+len(l.actions) == 0 {
				return
			}
		}
		if len(batch) >= batchSize || len(l.decisions)+len(l.actions) == 0 {
			l.write(batch)
			batch = batch[:0]
		}
	}
}

func (l *Log) write(batch []byte) {
	var n int
	var err error
	if l.torn {
		_, err = l.out.Write([]byte("\n"))
	}
	if err == nil {
		n, err = l.out.Write(batch)
		l.torn = n > 0 && batch[n-1] != '\n'
	}
	if err != nil {
		l.dropped.Add(int64(bytes.Count(batch[n:], []byte("\n"))))
		l.warn.Do(func() { l.log.Error("the decision log is losing lines", "error", err) })
	}
}

func (entry line) appendTo(b []byte) []byte {
	if entry.check != nil {
		return appendLine(b, entry, entry.check)
	}
	return appendLine(b, entry, entry.action)
}

func appendLine[Body check | Action](b []byte, entry line, body *Body) []byte {
	s := stamped[Body]{Time: entry.time.UTC(), Body: body}
	if entry.traceID.IsValid() {
		s.TraceID = entry.traceID.String()
	}
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // plain structs cannot fail
	return append(append(b, safetext.JSON(string(text))...), '\n')
}
