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

	body, lease, err := intake(ctx, p.rooms.responses, ex.caller.Grant).Read(resp.Body, resp.ContentLength)
	defer lease.Release()
	if err != nil {
		respond(w, failureStatus(ex.Message), ex.fail(ctx, cmp.Or(context.Cause(ctx), upstream.ReadFailure(err))))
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
	p.deliver(w, func() { _, _ = w.Write(body) })
}

// deliver bounds a write, so that a client that does not read cannot keep a response's room for ever.
func (p *Proxy) deliver(w http.ResponseWriter, write func()) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(p.Upstream.Timeout))
	write()
	_ = controller.SetWriteDeadline(time.Time{})
}

func (ex *exchange) relayEvents(ctx context.Context, w http.ResponseWriter, body io.ReadCloser, timeout *time.Timer) {
	due, resumable := ex.IsRequest() && ex.Method != mcp.Listen, false
	if !due {
		timeout.Stop()
		flush(w, nil) // otherwise the headers go with the first event
	}
	stream, failure := &watchedReader{ReadCloser: body}, upstream.ErrNoResponse
	for event, err := range intake(ctx, ex.proxy.rooms.responses, ex.caller.Grant).Events(stream) {
		if err != nil {
			failure, resumable = upstream.ReadFailure(err), false
			break
		}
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
			ex.proxy.deliver(w, func() {
				event.WriteWith(w, ex.answer(ctx, m))
				flush(w, nil)
			})
		default:
			ex.proxy.deliver(w, func() { flush(w, event.Raw) })
		}
		due = due && !isResponse
	}
	if paused := resumable && errors.Is(stream.err, io.EOF); due && !paused {
		flushEvent(w, ex.fail(ctx, cmp.Or(context.Cause(ctx), failure)))
	}
}

// watchedReader tells a stream that the server closed from one that broke.
type watchedReader struct {
	io.ReadCloser
	err error
}

func (r *watchedReader) Read(p []byte) (n int, _ error) {
	n, r.err = r.ReadCloser.Read(p)
	return n, r.err
}
