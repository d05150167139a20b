package proxy_test

import (
	"net/http"
	"testing"

	"github.com/tollgate/tollgate/internal/mcp"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
)

func TestACallWhoseHeadersDisagreeIsRefusedUncharged(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	// The server knows no method. The proxy numbers its requests from 1.
	r.Upstream.URL, r.Upstream.Command = nil, []string{"sh", "-c", `read -r line; echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32601}}'; cat`}
	r.overHTTP(t)
	post := func(name string) rpctest.Reply {
		return rpctest.Post(t, r.endpoint, statelessCall("echo"), mcp.VersionHeader, "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", name)
	}
	for _, name := range []string{"", "pay", "=?base64?ZWNobw?="} {
		post(name).Expect(t, http.StatusBadRequest, `"id":1`, "-32020", "Mcp-Name")
	}
	r.expectCharged(t, 0)
	post("=?base64?ZWNobw==?=").Expect(t, http.StatusNotFound, "-32601")
}
