package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

const (
	checkToken    = secret + "-check"
	approverToken = secret + "-approver"
	adminToken    = secret + "-admin"
)

func tokensFile(t *testing.T) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "tokens.yaml"), fmt.Sprintf(`tokens:
  - {name: gateway, role: check, token: %s}
  - {name: reviewer, role: approver, token: %s}
  - {name: on-call, role: admin, token_sha256: "%x"}`, checkToken, approverToken, sha256.Sum256([]byte(adminToken))))
}

type bearerConn struct {
	grpc.ClientConnInterface
	token string
}

func (c bearerConn) Invoke(ctx context.Context, method string, request, response any, opts ...grpc.CallOption) error {
	return c.ClientConnInterface.Invoke(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token), method, request, response, opts...)
}

func (c client) as(token string) client { return newClient(bearerConn{c.conn, token}) }

func codeOf[Response any](_ Response, err error) codes.Code { return status.Code(err) }

// statusOf makes an HTTP request. The headers are names and values in turn.
func statusOf(t *testing.T, method, url string, headers ...string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(patiently(t), method, url, strings.NewReader("{}"))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := httpClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRoles(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--tokens", tokensFile(t), "--log-level", "debug")
	const ok, who, no = codes.OK, codes.Unauthenticated, codes.PermissionDenied
	g.eachTransport(t, func(t *testing.T, c client) {
		for token, want := range map[string][11]codes.Code{
			"":            {who, who, who, who, who, who, who, who, who, who, who},
			secret:        {who, who, who, who, who, who, who, who, who, who, who},
			checkToken:    {ok, ok, ok, ok, ok, no, no, no, no, no, no},
			approverToken: {no, no, no, no, ok, no, no, ok, codes.NotFound, no, no},
			adminToken:    {ok, ok, ok, ok, ok, ok, ok, ok, codes.NotFound, ok, ok},
		} {
			caller, ctx := c, patiently(t)
			if token != "" {
				caller = c.as(token)
			}
			if got := [...]codes.Code{
				codeOf(caller.Check(ctx, call("alice", "fetch"))),
				codeOf(caller.Refund(ctx, &pb.RefundRequest{Grant: "alice", RequestId: "1"})),
				codeOf(caller.FilterTools(ctx, &pb.FilterToolsRequest{Grant: "alice"})),
				codeOf(caller.LookupGrant(ctx, &pb.LookupGrantRequest{TokenSha256: strings.Repeat("0", 64)})),
				codeOf(caller.GetStatus(ctx, &pb.GetStatusRequest{})),
				codeOf(caller.ListCounters(ctx, &pb.ListCountersRequest{})),
				codeOf(caller.ResetCounters(ctx, &pb.ResetCountersRequest{Grant: "alice"})),
				codeOf(caller.ListApprovals(ctx, &pb.ListApprovalsRequest{})),
				codeOf(caller.ResolveApproval(ctx, &pb.ResolveApprovalRequest{ApprovalId: "1"})),
				codeOf(caller.SuspendGrant(ctx, &pb.SuspendGrantRequest{Grant: "bob"})),
				codeOf(caller.ResumeGrant(ctx, &pb.ResumeGrantRequest{Grant: "bob"})),
			}; got != want {
				t.Errorf("token %q: got %v, want %v", token, got, want)
			}
		}
	})
	g.awaitLog(t, `"action":"reset"`, "on-call")
	expectNoSecret(t, "the log", g.Output())
}

func TestTheCommandLineSendsTokens(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--tokens", tokensFile(t))
	file := writeFile(t, filepath.Join(t.TempDir(), "token"), adminToken+"\r\n")
	for _, c := range []struct {
		args    string
		exit    int
		mention string
	}{
		{"status", 2, "TOLLGATE_TOKEN"},
		{"status --token " + secret, 2, "valid bearer token"},
		{"check send --grant alice --token " + checkToken, 0, "ALLOW"},
		{"counters reset --grant alice --token " + checkToken, 2, "lacks the role admin"},
		{"check send --grant alice --token " + checkToken, 1, "rate_limited"},
		{"counters reset --grant alice --token-file " + file, 0, "sends"},
	} {
		o := tollgate(t, append(strings.Fields(c.args), "--addr", g.GRPCAddr)...)
		if o.exit != c.exit {
			t.Errorf("%s: got %+v, want exit status %d", c.args, o, c.exit)
		}
		expectMentions(t, o.stdout+o.stderr, c.mention)
		expectNoSecret(t, c.args, o.stdout+o.stderr)
	}
}

func TestTokensRotate(t *testing.T) {
	t.Parallel()
	file, next := tokensFile(t), secret+"-next"
	g := serve(t, limitsPolicy, "--tokens", file)
	writeFile(t, file, "tokens: [{name: new, role: check, token:"+next+"}]")
	g.awaitLog(t, "a reload failed", "tokens")
	g.as(checkToken).expect(t, call("alice", "ping"), allowed)

	writeFile(t, file, "tokens: [{name: new, role: check, token: "+next+"}]")
	g.eachTransport(t, func(t *testing.T, c client) {
		testenv.Eventually(t, "the old token is refused", func() bool {
			return codeOf(c.as(checkToken).Check(patiently(t), call("alice", "ping"))) == codes.Unauthenticated
		})
		c.as(next).expect(t, call("alice", "ping"), allowed)
	})
	expectNoSecret(t, "the log", g.Output())
}

func TestWhatNeedsNoToken(t *testing.T) {
	t.Parallel()
	g := serve(t, limitsPolicy, "--tokens", tokensFile(t), "--ops-addr", "127.0.0.1:0")
	for url, want := range map[string]int{
		g.HTTPAddr + "/healthz": 200, g.HTTPAddr + "/readyz": 200, g.HTTPAddr + "/metrics": 401,
		g.OpsAddr + "/healthz": 200, g.OpsAddr + "/readyz": 200, g.OpsAddr + "/metrics": 200,
	} {
		if got := statusOf(t, http.MethodGet, "http://"+url); got != want {
			t.Errorf("%s: got %d, want %d", url, got, want)
		}
	}
	if got := statusOf(t, http.MethodPost, "http://"+g.OpsAddr+pb.AdminService_GetStatus_FullMethodName); got != http.StatusNotFound {
		t.Errorf("an RPC on the ops listener: got %d, want 404", got)
	}
}

func TestWebPagesAreRefused(t *testing.T) {
	t.Parallel()
	url := "http://" + serve(t, limitsPolicy).HTTPAddr + pb.AdminService_GetStatus_FullMethodName
	for header, want := range map[[2]string]int{
		{"Host", "localhost:7471"}: 200, {"Host", "[::1]"}: 200,
		{"Host", "page.example"}: 403, {"Host", "127.0.0.1.page.example"}: 403,
		{"Origin", "https://page.example"}: 403, {"Origin", "null"}: 403, {"Sec-Fetch-Site", "cross-site"}: 403,
	} {
		if got := statusOf(t, http.MethodPost, url, header[:]...); got != want {
			t.Errorf("%v: got %d, want %d", header, got, want)
		}
	}
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for flags, mention := range map[string]string{
		"--grpc-addr :0":            "--insecure",
		"--grpc-addr=":              "--insecure",
		"--http-addr 0.0.0.0:0":     "--insecure",
		"--http-addr :0 --insecure": "--store memory",
		"--tls-cert c.pem":          "--tls-key",
		"--tls-key k.pem":           "--tls-cert",
		"--tls-client-ca ca.pem":    "--tls-cert",
		"--max-connections 0":       "--max-connections",
	} {
		// With no policy, nothing would listen even if a refusal were missing.
		expectMentions(t, failedStart(t, 2, strings.Fields(flags)...), mention)
	}
}
