package mcp

import (
	"bytes"
	"io"
	"iter"
	"mime"
	"slices"
	"strconv"
	"time"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// IsEventStream reports whether a Content-Type says so.
func IsEventStream(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == EventStream
}

// Event is a server-sent event. It keeps its text, so that comments and all can be relayed as they came.
type Event struct {
	Raw   []byte
	Data  []byte
	ID    string
	Retry time.Duration
}

// Events yields a stream's events as they arrive, each of which has its room until the next. One that is
// cut short ends it, and one that is refused does so with an error.
func (intake Intake) Events(r io.Reader) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for in, more := newFrameReader(r, true), true; more && in.next(); {
			f := in.read(intake)
			if f.Refusal != nil {
				yield(nil, f.Refusal)
				return
			}
			more = in.ended && yield(parseEvent(f.Text), nil)
			f.Lease.Release()
		}
	}
}

func parseEvent(raw []byte) *Event {
	e := &Event{Raw: raw}
	for line := range bytes.Lines(raw) {
		switch field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(":")); string(field) {
		case "data":
			if e.Data == nil {
				e.Data = slices.Clip(value) // so that only a second line makes a copy
			} else {
				e.Data = append(append(e.Data, '\n'), value...)
			}
		case "id":
			e.ID = string(bytes.TrimSpace(value))
		case "retry":
			millis, _ := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 31)
			e.Retry = time.Duration(millis) * time.Millisecond
		}
	}
	e.Data = bytes.TrimSpace(e.Data)
	return e
}

// WriteWith writes the event with another message in it.
func (e *Event) WriteWith(w io.Writer, message []byte) {
	for line := range bytes.Lines(e.Raw) {
		if !bytes.HasPrefix(line, []byte("data")) && len(bytes.TrimSpace(line)) > 0 {
			_, _ = w.Write(line)
		}
	}
	WriteEvent(w, message)
}

// WriteEvent writes an event that holds a message. A client that has gone shows in its request's context.
func WriteEvent(w io.Writer, message []byte) {
	_, _ = io.WriteString(w, "data: ")
	_, _ = WriteLine(w, message)
	_, _ = io.WriteString(w, "\n")
}
