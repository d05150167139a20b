package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
)

type httpReply struct {
	status int
	header http.Header
	body   string
}

// post sends a message as an MCP client would. The headers are names and values in turn.
func post(t *testing.T, url, body string, headers ...string) httpReply {
	t.Helper()
	request, err := http.NewRequestWithContext(patiently(t), http.MethodPost, url, strings.NewReader(body))
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return httpReply{response.StatusCode, response.Header, string(text)}
}

func (r httpReply) expect(t *testing.T, status int, mentions ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("got status %d and %s, want %d", r.status, r.body, status)
	}
	expectMentions(t, r.body, mentions...)
}

func (g *gate) forwardAuth() string { return "http://" + g.HTTPAddr + "/v1/forward-auth" }

var asAlice = []string{"Authorization", "Bearer " + aliceToken}

func TestForwardAuthAnswers(t *testing.T) {
	t.Parallel()
	g := serve(t, proxyFolder)
	url, once := g.forwardAuth(), callText(`"a"`, "once")

	post(t, url, once, asAlice...).expect(t, http.StatusNoContent)
	denied := post(t, url, once, asAlice...) // the same JSON-RPC id is no replay
	denied.expect(t, http.StatusForbidden, `"id":"a","error"`, "Try again in")
	if denied.header.Get("Retry-After") == "" || denied.header.Get("X-Tollgate-Reason") != "rate_limited" {
		t.Errorf("got the headers %v", denied.header)
	}
	post(t, url+"?status=429", once, asAlice...).expect(t, http.StatusTooManyRequests)
	post(t, url+"?status=200", once, asAlice...).expect(t, http.StatusBadRequest)
	post(t, url+"?status=499&form=result", once, asAlice...).expect(t, 499, `"isError":true`)
	post(t, url+"?status=499&form=result", "[]", asAlice...).expect(t, http.StatusForbidden, `"error"`)
	post(t, url+"/closed", callText("1", "echo"), asAlice...).expect(t, http.StatusForbidden, "no access")
	post(t, url, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, asAlice...).expect(t, http.StatusNoContent)
	post(t, url, "", asAlice...).expect(t, http.StatusForbidden, "missing or cut short")
	post(t, url, callText("1", "get-env"), append(asAlice, "Content-Type", "text/plain", "Mcp-Name", "echo")...).expect(t, http.StatusForbidden, "not available")
	g.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/once": 1})
}

func TestForwardAuthTrustsOnlyTheNamedHeader(t *testing.T) {
	t.Parallel()
	echo := callText("1", "echo")
	post(t, serve(t, proxyFolder).forwardAuth(), echo, "X-Grant", "bob").expect(t, http.StatusForbidden, "no credentials")

	url := serve(t, proxyFolder, "--grant-header", "X-Grant").forwardAuth()
	post(t, url, echo, "X-Grant", "bob").expect(t, http.StatusNoContent)
	post(t, url, echo, "X-Grant", "bob", "X-Grant", "alice").expect(t, http.StatusForbidden)
	post(t, url, echo, "Authorization", "Bearer wrong").expect(t, http.StatusForbidden)
}

func TestForwardAuthTakesTheProxysTokenInItsOwnHeader(t *testing.T) {
	t.Parallel()
	url, echo := serve(t, proxyFolder, "--tokens", tokensFile(t)).forwardAuth(), callText("1", "echo")
	post(t, url, echo, asAlice...).expect(t, http.StatusUnauthorized)
	post(t, url, echo, "Authorization", "Bearer "+checkToken).expect(t, http.StatusUnauthorized)
	post(t, url, echo, append(asAlice, "X-Tollgate-Token", approverToken)...).expect(t, http.StatusForbidden)
	post(t, url, echo, append(asAlice, "X-Tollgate-Token", checkToken)...).expect(t, http.StatusNoContent)
}
