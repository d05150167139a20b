package proxy

import (
	"net/http"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
)

// Before a server on stdio, the proxy is the HTTP server, and so has the duties that revision 2026-07-28 gives one.

const firstStateless = "2026-07-28"

// malformed returns the error for a request that must be refused before it is charged, or nil.
func (p *Proxy) malformed(header http.Header, m *mcp.Message) []byte {
	if p.Upstream.URL != nil || !m.IsRequest() || m.Revision() == "" && header.Get(mcp.VersionHeader) < firstStateless {
		return nil
	}
	if m.Revision() == "" {
		return mcp.Failure(m.ID, mcp.CodeInvalidParams, "params._meta lacks "+mcp.VersionKey)
	}
	if err := p.headers.Verify(header, m); err != nil {
		return mcp.Failure(m.ID, mcp.CodeHeaderMismatch, err.Error())
	}
	return nil
}

// statusOf returns the HTTP status that goes with the reply to a message.
func statusOf(m *mcp.Message, reply []byte) int {
	if m.Revision() == "" {
		return failureStatus(m)
	}
	switch mcp.CodeOf(reply) {
	case mcp.CodeNoMethod:
		return http.StatusNotFound
	case mcp.CodeInvalidParams, mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupportedVersion:
		return http.StatusBadRequest
	default:
		return failureStatus(m)
	}
}

// takesUnsolicited reports whether the server's own messages may go with the response. A request that names its
// revision must get only what it asked for, and an early event would fix its status at 200.
func takesUnsolicited(m *mcp.Message) bool {
	return m.IsRequest() && (m.Revision() == "" || m.Method == mcp.Listen || rawjson.Lookup(m.Meta, "io.modelcontextprotocol/logLevel") != nil)
}
