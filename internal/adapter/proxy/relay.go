package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

// hopHeaders describe one connection or one encoding of a body.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Authenticate", "Te", "Trailer", "Transfer-Encoding",
	"Upgrade", "Content-Length", "Accept-Encoding", "Expect",
}

func endToEnd(header http.Header, private ...string) http.Header {
	kept := header.Clone()
	for name := range strings.SplitSeq(strings.Join(append(append(private, hopHeaders...), header.Values("Connection")...), ","), ",") {
		kept.Del(strings.TrimSpace(name))
	}
	return kept
}

// relay passes a request to a server that speaks HTTP itself. Sessions and resumption are that server's.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, ex *exchange) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	timeout := time.AfterFunc(p.Upstream.Timeout, func() { cancel(p.Upstream.ErrTimeout()) })
	defer timeout.Stop()

	resp, err := p.Upstream.Do(ctx, r.Method, endToEnd(r.Header, "Authorization"), ex.Raw)
	if err != nil {
		respond(w, failureStatus(ex.Message), ex.fail(ctx, err))
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized { // passed on, it would ask the agent for the server's credentials
		respond(w, failureStatus(ex.Message), ex.fail(ctx, upstream.ErrUnauthorized))
		return
	}
	if mcp.IsEventStream(resp.Header.Get("Content-Type")) {
		maps.Copy(w.Header(), endToEnd(resp.Header))
		w.WriteHeader(resp.StatusCode)
		ex.relayEvents(ctx, w, resp.Body, timeout)
		return
	}

	body, err := mcp.ReadBody(resp.Body)
	if err != nil || len(body) > mcp.MaxMessage {
		respond(w, failureStatus(ex.Message), ex.fail(ctx, cmp.Or(context.Cause(ctx), errors.New("the MCP server's response is cut short or oversize"))))
		return
	}
	maps.Copy(w.Header(), endToEnd(resp.Header))
	if m, err := mcp.Parse(body); err == nil && ex.isList(m) {
		w.Header().Set("Cache-Control", "no-store")
		body = ex.answer(ctx, m)
	} else if err != nil && ex.Method == mcp.ListTools && resp.StatusCode/100 == 2 {
		body = ex.fail(ctx, errors.New("the MCP server's response is unreadable"))
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = w.Write(body)
}

func (ex *exchange) relayEvents(ctx context.Context, w http.ResponseWriter, body io.Reader, timeout *time.Timer) {
	due, resumable := ex.IsRequest() && ex.Method != mcp.Listen, false
	if !due {
		timeout.Stop()
		flush(w, nil) // otherwise the headers go with the first event
	}
	stream := &watchedReader{Reader: body}
	for event := range mcp.Events(stream) {
		resumable = resumable || event.ID != ""
		if due && len(event.Data) > 0 {
			timeout.Reset(ex.proxy.Upstream.Timeout)
		}
		m, err := mcp.Parse(event.Data)
		isResponse := err == nil && m.Method == ""
		switch {
		case err != nil && len(event.Data) > 0 && ex.Method == mcp.ListTools:
			// It may be the list, so it is dropped.
		case isResponse && ex.isList(m):
			flush(w, event.With(ex.answer(ctx, m)))
		default:
			flush(w, event.Raw)
		}
		due = due && !isResponse
	}
	if paused := resumable && errors.Is(stream.err, io.EOF); due && !paused {
		flush(w, mcp.EventOf(ex.fail(ctx, cmp.Or(context.Cause(ctx), upstream.ErrNoResponse))))
	}
}

// watchedReader tells a stream that the server closed from one that broke.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (n int, _ error) {
	n, r.err = r.Reader.Read(p)
	return n, r.err
}
