// Package webhook tells a chat channel of each call that awaits approval.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tollgate/tollgate/counters"
)

const (
	queueSize      = 256
	maxTries       = 4
	firstPause     = time.Second
	requestTimeout = 10 * time.Second
	closePatience  = 2 * time.Second
)

// Sender posts notices one at a time, as chat services want.
type Sender struct {
	url       string // a secret, so it stays out of errors
	transport http.RoundTripper
	log       *slog.Logger

	queue           chan counters.Approval
	closing, closed chan struct{}
	abort           context.CancelFunc
	dropped         atomic.Int64
}

// Start starts a sender. It follows no redirects.
func Start(address string, transport http.RoundTripper, log *slog.Logger) (*Sender, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("expected an http:// or https:// URL")
	}
	ctx, abort := context.WithCancel(context.Background())
	s := &Sender{
		url: address, transport: transport, log: log, abort: abort,
		queue: make(chan counters.Approval, queueSize), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go s.run(ctx)
	return s, nil
}

// Notify never waits.
func (s *Sender) Notify(a counters.Approval) {
	select {
	case s.queue <- a:
	default:
		s.dropped.Add(1)
	}
}

// Dropped counts the notices that were given up.
func (s *Sender) Dropped() int64 { return s.dropped.Load() }

// Close gives the queued notices a moment.
func (s *Sender) Close() {
	close(s.closing)
	defer time.AfterFunc(closePatience, s.abort).Stop()
	<-s.closed
}

func (s *Sender) run(ctx context.Context) {
	defer close(s.closed)
	for ctx.Err() == nil {
		select {
		case a := <-s.queue:
			if err := s.deliver(ctx, notice(a)); err != nil {
				s.dropped.Add(1)
				s.log.Error("an approval's notice was not delivered", "approval_id", a.ID, "error", err)
			}
		case <-s.closing:
			if len(s.queue) == 0 {
				return
			}
		}
	}
}

func (s *Sender) deliver(ctx context.Context, body []byte) error {
	for try, pause := 1, firstPause; ; try, pause = try+1, 2*pause {
		status, err := s.post(ctx, body)
		if status/100 == 2 {
			return nil
		} else if err == nil {
			err = fmt.Errorf("the webhook answered with HTTP %d", status)
		}
		if final := status > 0 && status < 500 && status != http.StatusTooManyRequests; final || try == maxTries {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (s *Sender) post(ctx context.Context, body []byte) (status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL is wrong")
	}
	req.Header.Set("Content-Type", "application/json")
	if password, ok := req.URL.User.Password(); ok {
		req.SetBasicAuth(req.URL.User.Username(), password)
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	_ = resp.Body.Close()
	return resp.StatusCode, nil
}
