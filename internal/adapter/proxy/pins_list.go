package proxy

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/admission"
	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
	"github.com/tollgate/tollgate/internal/scan"
)

// listTimeout is short, because on stdio the client's later messages wait behind the call.
const listTimeout = 10 * time.Second

// sender sends the proxy's own request in a client's session, and returns once that is answered, fails or ctx ends.
type sender func(ctx context.Context, own *exchange) error

// listTools asks for all of the tools, as the client that sent a call would.
func (ex *exchange) listTools(ctx context.Context) (scan.List, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout) // other calls may be waiting for it
	defer cancel()
	return scan.ReadPages(func(cursor jsontext.Value) (jsontext.Value, error) {
		m, err := ex.ListRequest(cursor)
		if err != nil {
			return nil, err
		}
		ctx, answered := context.WithCancel(ctx)
		defer answered()
		pages := make(chan jsontext.Value, 1)
		own := ex.proxy.newExchange(m, admission.Lease{}, ex.caller)
		own.takeResult = func(result jsontext.Value) {
			offer(pages, result.Clone())
			time.AfterFunc(time.Second, answered) // in case the server leaves its stream open
		}
		err = ex.send(ctx, own)
		if len(pages) > 0 {
			if page := <-pages; page != nil {
				return page, nil
			}
		}
		return nil, errors.Join(errors.New("the MCP server gave no list"), err)
	})
}

func (c *stdioClient) sendOwn(ctx context.Context, own *exchange) error {
	done := make(chan error, 1)
	c.conn.Send(own.Message, upstream.Handler{Done: func(response *mcp.Message, err error) {
		own.reply(ctx, response, err)
		done <- err
	}})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// senderLike sends with the headers of a client's call.
func (next backend) senderLike(call *http.Request) sender {
	return func(ctx context.Context, own *exchange) error {
		r := call.Clone(ctx)
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool {
			return name == "Mcp-Name" || strings.HasPrefix(name, "Mcp-Param-") || strings.HasSuffix(name, "Idempotency-Key")
		})
		if r.Header.Get("Mcp-Method") != "" {
			r.Header.Set("Mcp-Method", string(own.Method))
		}
		w := &statusWriter{header: http.Header{}}
		next(w, r, own)
		if w.status == http.StatusNotFound && own.caller.Session != "" {
			return errNoSession
		}
		return ctx.Err()
	}
}

// statusWriter keeps only a response's status.
type statusWriter struct {
	header http.Header
	status int
}

func (w *statusWriter) Header() http.Header       { return w.header }
func (w *statusWriter) WriteHeader(status int)    { w.status = status }
func (*statusWriter) Write(p []byte) (int, error) { return len(p), nil }
