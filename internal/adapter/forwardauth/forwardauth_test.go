package forwardauth_test

import (
	"net/http"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
	"github.com/tollgate/tollgate/internal/testkit/servertest"
)

func urlOf(replica *servertest.Replica) string {
	return "http://" + replica.HTTPAddr + "/v1/forward-auth"
}

var asAlice = []string{"Authorization", "Bearer " + servertest.AliceToken}

func TestForwardAuthAnswers(t *testing.T) {
	t.Parallel()
	replica := servertest.Start(t)
	url, send := urlOf(replica), servertest.ToolCall("send")

	rpctest.Post(t, url, send, asAlice...).Expect(t, http.StatusNoContent)
	denied := rpctest.Post(t, url, send, asAlice...) // the same JSON-RPC id is no replay
	denied.Expect(t, http.StatusForbidden, `"id":"a","error"`, "Try again in")
	if denied.Header.Get("Retry-After") == "" || denied.Header.Get("X-Tollgate-Reason") != "rate_limited" {
		t.Errorf("got the headers %v", denied.Header)
	}
	rpctest.Post(t, url+"?status=429", send, asAlice...).Expect(t, http.StatusTooManyRequests)
	rpctest.Post(t, url+"?status=200", send, asAlice...).Expect(t, http.StatusBadRequest)
	rpctest.Post(t, url+"?status=499&form=result", send, asAlice...).Expect(t, 499, `"isError":true`)
	rpctest.Post(t, url+"?status=499&form=result", "[]", asAlice...).Expect(t, http.StatusForbidden, `"error"`)
	rpctest.Post(t, url+"/closed", servertest.ToolCall("echo"), asAlice...).Expect(t, http.StatusForbidden, "no access")
	rpctest.Post(t, url, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, asAlice...).Expect(t, http.StatusNoContent)
	rpctest.Post(t, url, "", asAlice...).Expect(t, http.StatusForbidden, "missing or cut short")
	rpctest.Post(t, url, servertest.ToolCall("drop_table"), append(asAlice, "Content-Type", "text/plain", "Mcp-Name", "echo")...).Expect(t, http.StatusForbidden, "not available")
	replica.ExpectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/sends": 1})
}

func TestForwardAuthTakesTheProxysTokenInItsOwnHeader(t *testing.T) {
	t.Parallel()
	url, echo := urlOf(servertest.Start(t, servertest.WithTokens)), servertest.ToolCall("echo")
	rpctest.Post(t, url, echo, asAlice...).Expect(t, http.StatusUnauthorized)
	rpctest.Post(t, url, echo, "Authorization", "Bearer "+servertest.CheckToken).Expect(t, http.StatusUnauthorized)
	rpctest.Post(t, url, echo, append(asAlice, "X-Tollgate-Token", servertest.ApproverToken)...).Expect(t, http.StatusForbidden)
	rpctest.Post(t, url, echo, append(asAlice, "X-Tollgate-Token", servertest.CheckToken)...).Expect(t, http.StatusNoContent)
}
