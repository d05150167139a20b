package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/internal/mcp"
)

const (
	reconnectPause = time.Second
	maxReconnects  = 5 // in a row, without an event
)

// client is the Streamable HTTP transport, for a peer that knows only stdio.
type client struct {
	conn      *Conn
	listening sync.Once
	killed    atomic.Bool

	mu               sync.Mutex
	session, version string
	headerParams     map[string][]headerParam // by tool
}

// send waits for all but ordinary requests, because what follows may depend on them.
func (c *client) send(ctx context.Context, m *mcp.Message, sent func(error)) {
	if m.IsRequest() && m.Method != mcp.Initialize {
		go func() { sent(c.post(ctx, m)) }()
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.conn.server.Timeout, c.conn.server.ErrTimeout())
	defer cancel()
	sent(c.post(ctx, m))
	if m.Method == mcp.Initialized {
		c.listening.Do(func() { go c.follow(c.conn.ctx, new(stream)) })
	}
}

func (c *client) post(ctx context.Context, m *mcp.Message) error {
	header := c.header(m)
	resp, err := c.conn.server.Do(ctx, http.MethodPost, header, m.Raw)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if m.Method == mcp.Initialize {
		c.mu.Lock()
		c.session = resp.Header.Get(mcp.SessionHeader)
		c.mu.Unlock()
	}
	if resp.StatusCode == http.StatusNotFound && header.Get(mcp.SessionHeader) != "" {
		c.conn.end(errors.New("the MCP server has ended the session")) // the client must start again
		return c.conn.Err()
	}

	s := &stream{request: m}
	if mcp.IsEventStream(resp.Header.Get("Content-Type")) {
		c.read(s, resp.Body)
		if !s.answered && s.err == nil && s.lastID != "" {
			c.follow(ctx, s)
		}
	} else {
		c.readWhole(s, resp)
	}
	switch {
	case s.answered:
		return nil
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		return &UnauthorizedError{resp.StatusCode, strings.ToValidUTF8(resp.Header.Get("WWW-Authenticate"), "?")}
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("the MCP server answered with HTTP %d", resp.StatusCode)
	case m.IsRequest():
		return cmp.Or(context.Cause(ctx), s.err, ErrNoResponse)
	default:
		return nil
	}
}

// stream is the events for one request or, without one, for the session.
type stream struct {
	request  *mcp.Message
	answered bool
	lastID   string
	retry    time.Duration
	events   int
	err      error // why a message could not be read
}

func (s *stream) isAnswer(text []byte) *mcp.Message {
	if m, err := mcp.Parse(text); err == nil && s.request != nil && m.Method == "" && m.ID != nil && mcp.KeyOf(m.ID) == mcp.KeyOf(s.request.ID) {
		return m
	}
	return nil
}

func (c *client) readWhole(s *stream, resp *http.Response) {
	body, lease, err := c.conn.server.Intake.Read(resp.Body, resp.ContentLength)
	defer lease.Release()
	if err != nil {
		s.err = ReadFailure(err)
	} else if resp.StatusCode/100 == 2 || resp.StatusCode != http.StatusUnauthorized && s.isAnswer(body) != nil {
		c.deliver(s, body)
	}
}

func (c *client) read(s *stream, body io.Reader) {
	for event, err := range c.conn.server.Intake.Events(body) {
		if err != nil {
			s.err = ReadFailure(err)
			return
		}
		s.lastID, s.retry, s.events = cmp.Or(event.ID, s.lastID), cmp.Or(event.Retry, s.retry), s.events+1
		c.deliver(s, event.Data)
		if s.answered && s.request.Method == mcp.Initialize {
			return // the sender is waiting
		}
	}
}

func (c *client) deliver(s *stream, text []byte) {
	if answer := s.isAnswer(text); answer != nil {
		s.answered = true
		c.remember(s.request.Method, answer)
	}
	c.conn.receive(text)
}

// follow opens or resumes a stream, for as long as the server offers it.
func (c *client) follow(ctx context.Context, s *stream) {
	for tries := 0; tries < maxReconnects && !s.answered; tries++ {
		if tries > 0 || s.events > 0 {
			select {
			case <-time.After(cmp.Or(s.retry, reconnectPause)):
			case <-ctx.Done():
				return
			}
		}
		header := c.header(nil)
		if s.lastID != "" {
			header.Set("Last-Event-Id", s.lastID)
		}
		resp, err := c.conn.server.Do(ctx, http.MethodGet, header, nil)
		if err != nil {
			continue
		}
		offered, before := mcp.IsEventStream(resp.Header.Get("Content-Type")), s.events
		if offered {
			c.read(s, resp.Body)
			if s.events > before || s.request == nil {
				tries = 0
			}
		}
		_ = resp.Body.Close()
		if !offered {
			return
		}
	}
}

func (c *client) kill() { c.killed.Store(true) }

func (c *client) close() {
	if header := c.header(nil); !c.killed.Load() && header.Get(mcp.SessionHeader) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 2*gracePeriod)
		defer cancel()
		if resp, err := c.conn.server.Do(ctx, http.MethodDelete, header, nil); err == nil {
			_ = resp.Body.Close()
		}
	}
}
