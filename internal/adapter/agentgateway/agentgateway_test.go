package agentgateway_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tollgate/tollgate/internal/adapter/agentgateway/extmcp"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
	"github.com/tollgate/tollgate/internal/testkit/servertest"
)

func grantIn(grant string) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{"grant": structpb.NewStringValue(grant)}}
}

func TestRequests(t *testing.T) {
	t.Parallel()
	client := extmcp.NewExtMcpClient(servertest.Start(t).Conn)
	const pass, denied = extmcp.AuthorizationError_UNKNOWN, extmcp.AuthorizationError_PERMISSION_DENIED
	for _, c := range []struct {
		grant, params string
		servers       []string
		code          extmcp.AuthorizationError_Code
		mention       string
	}{
		{"alice", `{"name": "send"}`, nil, pass, ""},
		{"alice", `{"name": "send"}`, nil, extmcp.AuthorizationError_RESOURCE_EXHAUSTED, "Try again in"},
		{"alice", `{"name": "ping"}`, []string{"closed"}, denied, "no access"},
		{"alice", `{"name": "ping"}`, []string{"mail", "git"}, denied, "several servers"},
		{"alice", `{"name": "ping", "name": "send"}`, nil, denied, ""},
		{"", `{"name": "ping"}`, nil, denied, "no credentials"},
	} {
		got := rpctest.Must(t, client.CheckRequest, &extmcp.McpRequest{Method: "tools/call", McpRequest: []byte(c.params), ServiceNames: c.servers, MetadataContext: grantIn(c.grant)})
		if (got.GetPass() != nil) != (c.code == pass) || got.GetError().GetCode() != c.code || !strings.Contains(got.GetError().GetReason(), c.mention) {
			t.Errorf("%+v: got {%v}", c, got)
		}
	}
}

func TestAMergedListIsFilteredForEachServer(t *testing.T) {
	t.Parallel()
	client := extmcp.NewExtMcpClient(servertest.Start(t).Conn)
	list := &extmcp.McpResponse{
		Method: "tools/list", ServiceNames: []string{"mail", "closed"}, MetadataContext: grantIn("alice"),
		McpResponse: []byte(`{"tools":[{"name":"mail_send"},{"name":"mail_drop_table"},{"name":"closed_send"},{"name":"send"}]}`),
	}
	if got := string(rpctest.Must(t, client.CheckResponse, list).GetMutated()); got != `{"cacheScope":"private","tools":[{"name":"mail_send"}]}` {
		t.Errorf("got %s", got)
	}
	list.MetadataContext = nil
	if got := rpctest.Must(t, client.CheckResponse, list); got.GetError() == nil {
		t.Errorf("without a grant: got {%v}", got)
	}
}
