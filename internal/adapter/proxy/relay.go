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
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, pass *passage) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	silence := time.AfterFunc(p.Upstream.Timeout, func() { cancel(p.Upstream.ErrSilent()) })
	defer silence.Stop()

	resp, err := p.Upstream.Do(ctx, r.Method, endToEnd(r.Header, "Authorization"), pass.Raw)
	if err != nil {
		respond(w, failureStatus(pass.Message), pass.fail(ctx, err))
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized { // passed on, it would ask the agent for the server's credentials
		respond(w, failureStatus(pass.Message), pass.fail(ctx, upstream.ErrUnauthorized))
		return
	}
	if mcp.IsEventStream(resp.Header.Get("Content-Type")) {
		maps.Copy(w.Header(), endToEnd(resp.Header))
		w.WriteHeader(resp.StatusCode)
		pass.relayEvents(ctx, w, resp.Body, silence)
		return
	}

	body, err := io.ReadAll(io.LimitReader(resp.Body, mcp.MaxMessage+1))
	if err != nil || len(body) > mcp.MaxMessage {
		respond(w, failureStatus(pass.Message), pass.fail(ctx, cmp.Or(context.Cause(ctx), errors.New("the MCP server's response is cut short or oversize"))))
		return
	}
	maps.Copy(w.Header(), endToEnd(resp.Header))
	if m, err := mcp.Parse(body); err == nil && pass.isList(m) {
		w.Header().Set("Cache-Control", "no-store")
		body = pass.answer(ctx, m)
	} else if err != nil && pass.Method == mcp.ListTools && resp.StatusCode/100 == 2 {
		body = pass.fail(ctx, errors.New("the MCP server's response is unreadable"))
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = w.Write(body)
}

func (pass *passage) relayEvents(ctx context.Context, w http.ResponseWriter, body io.Reader, silence *time.Timer) {
	due, resumable := pass.IsRequest() && pass.Method != mcp.Listen, false
	if !due {
		silence.Stop()
		flush(w, nil) // otherwise the headers go with the first event
	}
	stream := &watchedReader{Reader: body}
	for event := range mcp.Events(stream) {
		if resumable = resumable || event.ID != ""; due && len(event.Data) > 0 {
			silence.Reset(pass.proxy.Upstream.Timeout)
		}
		m, err := mcp.Parse(event.Data)
		isResponse := err == nil && m.Method == ""
		switch {
		case err != nil && len(event.Data) > 0 && pass.Method == mcp.ListTools:
			// It may be the list, so it is dropped.
		case isResponse && pass.isList(m):
			flush(w, event.With(pass.answer(ctx, m)))
		default:
			flush(w, event.Raw())
		}
		due = due && !isResponse
	}
	if paused := resumable && errors.Is(stream.err, io.EOF); due && !paused {
		flush(w, mcp.EventOf(pass.fail(ctx, cmp.Or(context.Cause(ctx), upstream.ErrNoResponse))))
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
