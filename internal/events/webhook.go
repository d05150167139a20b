package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/time/rate"

	"github.com/tollgate/tollgate/decision"
)

const (
	maxTries    = 4
	firstPause  = time.Second
	postTimeout = 10 * time.Second
	maxPause    = time.Hour // however long the webhook asks for
	burst       = 5         // notices that a paced feed posts without a pause
)

// Feed is one kind of notice to a webhook. Each has a sink of its own, so that none waits behind another.
type Feed struct {
	kind         Kind
	body         func(Event) message
	pace         rate.Limit
	metric, help string
}

// The feeds.
var (
	// ApprovalTexts has nothing but the text.
	ApprovalTexts = Feed{ApprovalRequest, approvalText, rate.Inf, "tollgate.approval_notices.dropped", "Notices that the webhook did not get."}
	Approvals     = Feed{ApprovalRequest, approvalMessage, rate.Inf, "tollgate.webhook.approvals.dropped", "Approval notices that --webhook did not get."}
	// Warnings are paced, or an agent could use up the rate that a chat service allows, which approvals need too.
	Warnings = Feed{Warning, warningMessage, rate.Every(2 * time.Second), "tollgate.webhook.warnings.dropped", "Warnings that --webhook did not get."}
)

// LinkedTo ends each approval's notice with a link to its page, which is its id under pages.
func (f Feed) LinkedTo(pages *url.URL) Feed {
	if f.kind != ApprovalRequest {
		return f
	}
	body := f.body
	f.body = func(e Event) message {
		m := body(e)
		m.Text += "\nOr decide in the console: " + pages.JoinPath(e.Approval.ID).String()
		return m
	}
	return f
}

// Webhook posts a feed's notices one at a time, as chat services want. It follows no redirects.
func Webhook(address string, feed Feed, transport http.RoundTripper, log *slog.Logger) (Sink, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Sink{}, errors.New("expected an http:// or https:// URL")
	}
	w := &webhook{url: address, body: feed.body, pace: rate.NewLimiter(feed.pace, burst), transport: transport, log: log}
	return Sink{
		Wants: func(kind Kind, _ decision.Verdict) bool { return kind == feed.kind },
		Write: w.write, QueueSize: 256, BatchSize: 1,
		Metric: feed.metric, Help: feed.help,
	}, nil
}

type webhook struct {
	url       string // a secret, so it stays out of errors
	body      func(Event) message
	pace      *rate.Limiter
	transport http.RoundTripper
	log       *slog.Logger
	notBefore time.Time // of the next post, whichever notice it is for
}

func (w *webhook) write(ctx context.Context, batch []Event) (lost int) {
	for _, e := range batch {
		err := w.deliver(ctx, w.body(e).encode())
		if err == nil {
			continue
		}
		lost++
		if e.Kind == Warning {
			w.log.Error("a warning's notice was not delivered", "grant", e.Crossing.Grant, "counter", e.Crossing.Counter, "error", err)
		} else {
			w.log.Error("an approval's notice was not delivered", "approval_id", e.Approval.ID, "error", err)
		}
	}
	return lost
}

func (w *webhook) deliver(ctx context.Context, body []byte) error {
	if err := w.pace.Wait(ctx); err != nil {
		return err
	}
	for try, pause := 1, firstPause; ; try, pause = try+1, 2*pause {
		select {
		case <-time.After(time.Until(w.notBefore)):
		case <-ctx.Done():
			return ctx.Err()
		}
		status, err := w.post(ctx, body)
		if status/100 == 2 {
			return nil
		} else if err == nil {
			err = fmt.Errorf("the webhook answered with HTTP %d", status)
		}
		final := status > 0 && status < 500 && status != http.StatusTooManyRequests
		if final || try == maxTries {
			return err
		}
		w.notBefore = time.Now().Add(max(pause, time.Until(w.notBefore)))
	}
}

func (w *webhook) post(ctx context.Context, body []byte) (status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL is wrong")
	}
	req.Header.Set("Content-Type", "application/json")
	if password, ok := req.URL.User.Password(); ok {
		req.SetBasicAuth(req.URL.User.Username(), password)
	}
	resp, err := w.transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	_ = resp.Body.Close()
	w.notBefore = time.Now().Add(min(retryAfter(resp.Header.Get("Retry-After")), maxPause))
	return resp.StatusCode, nil
}

// retryAfter reads a date, or seconds, of which some chat services give fractions.
func retryAfter(value string) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	wait, _ := time.ParseDuration(value + "s")
	return wait
}
