// Package proxy stands between an MCP client and a server, and checks each call. It filters tools/list,
// and relays all else as it came.
package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
)

// Proxy guards one server.
type Proxy struct {
	Gate     *mcp.Gate
	Upstream *upstream.Server
	// Server is the server's name in policies and counters.
	Server string
	// Grant is every client's grant. Over HTTP it may be empty, and then bearer tokens tell.
	Grant string
	// ApprovalWait is how long a call that needs approval is held before the agent is told so.
	ApprovalWait time.Duration
	Log          *slog.Logger

	holds holds
}

// passage is a message on its way to the server.
type passage struct {
	*mcp.Message
	proxy  *Proxy
	caller mcp.Caller
}

func (p *Proxy) newPassage(m *mcp.Message, grant, session string) *passage {
	pass := &passage{m, p, mcp.Caller{Grant: grant, Session: session, Server: p.Server}}
	if m.Method == mcp.CallTool {
		pass.caller.RequestID = rand.Text() // for a refund, and so that asking the service again is safe
	}
	return pass
}

func (pass *passage) decide(ctx context.Context) *mcp.Denial {
	if pass.Method == mcp.Cancelled {
		pass.proxy.holds.cancel(pass)
	}
	denial := pass.proxy.Gate.Decide(ctx, pass.caller, pass.Message)
	if denial != nil {
		pass.proxy.Log.Debug("a call was refused", "grant", pass.caller.Grant, "tool", pass.Tool, "reason", denial.Reason)
	}
	return denial
}

// isList goes by the response too: a client that reuses an id can have a list paired with any request.
func (pass *passage) isList(m *mcp.Message) bool {
	return m.Method == "" && pass.Method == mcp.ListTools || m.HoldsTools()
}

// answer returns what the client gets for the server's response.
func (pass *passage) answer(ctx context.Context, response *mcp.Message) []byte {
	if pass.isList(response) {
		return pass.proxy.Gate.VisibleTo(ctx, pass.caller).FilterResponse(response)
	}
	return response.Raw
}

// fail returns the client's error. Only a call of which nothing was sent is refunded: any other may
// have run, and an agent that loops on errors must still meet its limit.
func (pass *passage) fail(ctx context.Context, err error) []byte {
	if pass.caller.RequestID != "" && errors.Is(err, upstream.ErrNotSent) {
		if _, err := pass.proxy.Gate.Refund(context.WithoutCancel(ctx), pass.caller.Grant, pass.caller.RequestID); err != nil {
			pass.proxy.Log.Warn("a call that was not sent stays charged", "grant", pass.caller.Grant, "tool", pass.Tool, "error", err)
		}
	}
	return mcp.Failure(pass.ID, mcp.CodeInternal, err.Error())
}

// reply returns what the client gets once its message is done with, which may be nothing.
func (pass *passage) reply(ctx context.Context, response *mcp.Message, err error) []byte {
	switch {
	case response != nil:
		return pass.answer(ctx, response)
	case err == nil || errors.Is(err, upstream.ErrCancelled):
		return nil
	default:
		return pass.fail(ctx, err)
	}
}
