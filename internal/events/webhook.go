package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

const (
	maxTries    = 4
	firstPause  = time.Second
	postTimeout = 10 * time.Second
	maxPause    = time.Hour // however long the webhook asks for
	maxArgs     = 1500
)

// Webhook tells a chat channel of each call that awaits approval, one at a time, as chat services
// want. It follows no redirects.
func Webhook(address string, transport http.RoundTripper, log *slog.Logger) (Sink, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Sink{}, errors.New("expected an http:// or https:// URL")
	}
	w := &webhook{url: address, transport: transport, log: log}
	return Sink{
		Wants: func(kind Kind, _ decision.Verdict) bool { return kind == ApprovalRequest },
		Write: w.write, QueueSize: 256, BatchSize: 1,
		Metric: "tollgate.approval_notices.dropped", Help: "Notices that the webhook did not get.",
	}, nil
}

type webhook struct {
	url       string // a secret, so it stays out of errors
	transport http.RoundTripper
	log       *slog.Logger
	notBefore time.Time // of the next post, whichever notice it is for
}

func (w *webhook) write(ctx context.Context, batch []Event) (lost int) {
	for _, e := range batch {
		if err := w.deliver(ctx, notice(*e.Approval)); err != nil {
			lost++
			w.log.Error("an approval's notice was not delivered", "approval_id", e.Approval.ID, "error", err)
		}
	}
	return lost
}

func (w *webhook) deliver(ctx context.Context, body []byte) error {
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

var (
	// markup is Slack's three entities, and the backtick that would end the code block.
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", `\u0060`)
	// Other services that take Slack's format act on these even without brackets.
	mention = regexp.MustCompile(`(?i)@(all|channel|everyone|here)\b`)
)

// notice puts all of the agent's text in one code block.
func notice(a counters.Approval) []byte {
	args := safetext.JSON(a.Args)
	shown, caveat := safetext.Clip(args, maxArgs), ""
	if shown != args {
		caveat = "The arguments are cut short here. Read them whole with `tollgate approvals`.\n"
	}
	call := fmt.Sprintf("grant:  %s\nserver: %s\ntool:   %s\nargs:   %s", safetext.Text(a.Grant), safetext.Text(a.Server), safetext.Text(a.Tool), shown)
	text, _ := json.Marshal(struct { // it cannot fail
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: fmt.Sprintf("A tool call awaits approval for %s.\n```\n%s\n```\n%sRun `tollgate approvals approve %s`, or `reject`.",
		humanize.Wait(a.Timeout), mention.ReplaceAllString(markup.Replace(call), `\u0040$1`), caveat, a.ID)})
	return text
}
