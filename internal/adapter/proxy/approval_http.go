package proxy

import (
	"context"
	"net/http"

	"github.com/tollgate/tollgate/internal/mcp"
)

// waitOverHTTP is wait, for no longer than the caller is welcome, and returns where to write the reply.
func (call *waiter) waitOverHTTP(welcome context.Context, w http.ResponseWriter, denial *mcp.Denial) (http.ResponseWriter, *mcp.Denial) {
	defer context.AfterFunc(welcome, func() { call.cancel(nil) })()
	out := &replyWriter{w: w}
	denial = call.wait(denial, out.event)
	if out.streaming {
		return &openStream{out, call.Message, http.Header{}}, denial
	}
	return w, denial
}

// openStream takes a whole HTTP reply after progress has gone out, and so makes events of it.
type openStream struct {
	out     *replyWriter
	request *mcp.Message
	header  http.Header
}

func (s *openStream) Header() http.Header { return s.header }
func (*openStream) WriteHeader(int)       {}
func (s *openStream) Flush()              {} // Write does

func (s *openStream) Write(p []byte) (int, error) {
	if mcp.IsEventStream(s.header.Get("Content-Type")) {
		flush(s.out.w, p)
	} else if m, err := mcp.Parse(p); err == nil && m.ID != nil {
		s.out.event(p)
	} else {
		s.out.event(mcp.Failure(s.request.ID, mcp.CodeInternal, "the MCP server refused the request; its session may have ended"))
	}
	return len(p), nil
}
