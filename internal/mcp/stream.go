package mcp

import (
	"bufio"
	"bytes"
	"errors"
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

// Lines yields each line with its end, in memory of its own, until the input ends or fails. A line is
// cut off once it is past MaxMessage.
func Lines(r io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		in := bufio.NewReader(r)
		for line := []byte(nil); ; {
			part, err := in.ReadSlice('\n')
			if len(line) <= MaxMessage+len("\r\n") {
				line = append(line, part...)
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			if len(line) > 0 && !yield(line) || err != nil {
				return
			}
			line = nil
		}
	}
}

// Line puts a message on one line. Inside valid JSON, a line break is only space, but some servers would
// take what follows it, even after a lone CR, for a message of its own.
func Line(message []byte) []byte {
	line := append(append(make([]byte, 0, len(message)+1), bytes.TrimSpace(message)...), '\n')
	for i, c := range line[:len(line)-1] {
		if c == '\r' || c == '\n' {
			line[i] = ' '
		}
	}
	return line
}

// Event is a server-sent event. It keeps its text, so that comments and all can be relayed as they came.
type Event struct {
	Raw   []byte
	Data  []byte
	ID    string
	Retry time.Duration
}

// Events yields a stream's events as they arrive. One that is cut short or oversize ends it.
func Events(r io.Reader) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		e := new(Event)
		for line := range Lines(r) {
			if len(e.Raw)+len(line) > MaxMessage {
				return
			}
			e.Raw = append(e.Raw, line...)
			text := bytes.TrimRight(line, "\r\n")
			switch field, value, _ := bytes.Cut(text, []byte(":")); string(field) {
			case "data":
				e.Data = append(append(e.Data, value...), '\n')
			case "id":
				e.ID = string(bytes.TrimSpace(value))
			case "retry":
				millis, _ := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 31)
				e.Retry = time.Duration(millis) * time.Millisecond
			}
			if len(text) == 0 {
				e.Data = bytes.TrimSpace(e.Data)
				if !yield(e) {
					return
				}
				e = new(Event)
			}
		}
	}
}

// With returns the event with another message in it.
func (e *Event) With(message []byte) []byte {
	others := slices.DeleteFunc(slices.Collect(bytes.Lines(e.Raw)), func(line []byte) bool {
		return bytes.HasPrefix(line, []byte("data")) || len(bytes.TrimSpace(line)) == 0
	})
	return slices.Concat(bytes.Join(others, nil), EventOf(message))
}

// EventOf returns an event that holds a message.
func EventOf(message []byte) []byte {
	return slices.Concat([]byte("data: "), Line(message), []byte("\n"))
}
