package e2e

import (
	"net/http"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
)

// envoyPost is what Envoy says of a POST by alice.
func envoyPost(body string) *authv3.AttributeContext {
	return &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
		Method: http.MethodPost, RawBody: []byte(body), Headers: map[string]string{"authorization": "Bearer " + aliceToken},
	}}}
}

// expectAuthz takes a status of 0 for a request that is allowed.
func (c client) expectAuthz(t *testing.T, attributes *authv3.AttributeContext, status int, mention string) {
	t.Helper()
	response := must(t, authv3.NewAuthorizationClient(c.conn).Check, &authv3.CheckRequest{Attributes: attributes})
	code, denied := codes.PermissionDenied, response.GetDeniedResponse()
	if status == 0 {
		code = codes.OK
	}
	if codes.Code(response.GetStatus().GetCode()) != code || int(denied.GetStatus().GetCode()) != status || !strings.Contains(denied.GetBody(), mention) {
		t.Errorf("got {%v}, want status %d and %q", response, status, mention)
	}
	check(t, response.ValidateAll())
}

func TestEnvoyAuthorization(t *testing.T) {
	t.Parallel()
	g := serve(t, proxyFolder)
	g.expectAuthz(t, envoyPost(callText("1", "once")), 0, "")
	g.expectAuthz(t, envoyPost(callText("1", "once")), http.StatusOK, `"isError":true`)
	g.expectAuthz(t, envoyPost("["+callText("1", "echo")+"]"), http.StatusForbidden, "not one JSON object")
	g.expectAuthz(t, nil, http.StatusForbidden, "missing")

	claims, err := structpb.NewStruct(map[string]any{"payload": map[string]any{"sub": "bob"}})
	check(t, err)
	type request = authv3.AttributeContext_HttpRequest
	for name, c := range map[string]struct {
		change  func(*authv3.AttributeContext, *request)
		status  int
		mention string
	}{
		"a body as text": {change: func(_ *authv3.AttributeContext, r *request) { r.Body, r.RawBody = string(r.RawBody), nil }},
		"a GET":          {change: func(_ *authv3.AttributeContext, r *request) { r.Method, r.RawBody = http.MethodGet, nil }},
		"a header map": {change: func(_ *authv3.AttributeContext, r *request) {
			r.HeaderMap = &corev3.HeaderMap{Headers: []*corev3.HeaderValue{{Key: "authorization", RawValue: []byte(r.Headers["authorization"])}}}
			r.Headers = nil
		}},
		"a verified claim": {change: func(a *authv3.AttributeContext, r *request) {
			r.Headers, a.MetadataContext = nil, &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{"envoy.filters.http.jwt_authn": claims}}
		}},
		"a claim from elsewhere": {func(a *authv3.AttributeContext, r *request) {
			r.Headers, a.MetadataContext = nil, &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{"other": claims}}
		}, http.StatusOK, "no credentials"},
		"a server": {func(a *authv3.AttributeContext, _ *request) {
			a.ContextExtensions = map[string]string{"server": "closed"}
		}, http.StatusOK, "no access"},
		"a partial body": {func(_ *authv3.AttributeContext, r *request) {
			r.Headers["x-envoy-auth-partial-body"] = "true"
		}, http.StatusForbidden, "larger than the gateway"},
		"an oversize session": {func(_ *authv3.AttributeContext, r *request) {
			r.Headers["mcp-session-id"] = strings.Repeat("s", 513)
		}, http.StatusOK, "512 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			attributes := envoyPost(callText("1", "echo"))
			c.change(attributes, attributes.GetRequest().GetHttp())
			g.expectAuthz(t, attributes, c.status, c.mention)
		})
	}
}

// descriptor takes keys and values in turn.
func descriptor(entries ...string) *commonv3.RateLimitDescriptor {
	d := new(commonv3.RateLimitDescriptor)
	for i := 0; i < len(entries); i += 2 {
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: entries[i], Value: entries[i+1]})
	}
	return d
}

func TestEnvoyRateLimits(t *testing.T) {
	t.Parallel()
	g := serve(t, proxyFolder)
	type descriptors = []*commonv3.RateLimitDescriptor
	aliceOnce, aliceStall := descriptor("grant", "alice", "tool", "once"), descriptor("grant", "alice", "tool", "stall")
	for _, c := range []struct {
		request *rlsv3.RateLimitRequest
		refusal string
	}{
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{descriptor("grant", "alice"), aliceOnce}}, ""},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{aliceOnce}}, "Try again in"},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{aliceStall, descriptor("grant", "bob", "tool", "stall")}, HitsAddend: 1}, ""},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{aliceStall}, HitsAddend: 2}, "hits_addend"},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{aliceStall}, Domain: "closed"}, "no access"},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{descriptor("grant", "alice", "tool", "echo")}}, "read its arguments"},
		{&rlsv3.RateLimitRequest{Descriptors: descriptors{descriptor("grant", "alice")}}, "tool is required"},
		{&rlsv3.RateLimitRequest{}, "no credentials"},
	} {
		response := must(t, rlsv3.NewRateLimitServiceClient(g.conn).ShouldRateLimit, c.request)
		if ok := response.GetOverallCode() == rlsv3.RateLimitResponse_OK; ok != (c.refusal == "") ||
			!strings.Contains(string(response.GetRawBody()), c.refusal) || len(response.GetStatuses()) != len(c.request.GetDescriptors()) {
			t.Errorf("{%v}: got {%v}, want the refusal %q", c.request, response, c.refusal)
		}
	}
	g.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/once": 1, "alice/stalls": 1, "bob/stalls": 1})
}

func TestEnvoysServicesNeedTheCheckRole(t *testing.T) {
	t.Parallel()
	g := serve(t, proxyFolder, "--tokens", tokensFile(t))
	for token, want := range map[string]codes.Code{"wrong": codes.Unauthenticated, approverToken: codes.PermissionDenied, checkToken: codes.OK} {
		conn, ctx := g.as(token).conn, patiently(t)
		if got := [...]codes.Code{
			codeOf(authv3.NewAuthorizationClient(conn).Check(ctx, new(authv3.CheckRequest))),
			codeOf(rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, new(rlsv3.RateLimitRequest))),
		}; got != [...]codes.Code{want, want} {
			t.Errorf("token %q: got %v, want %v", token, got, want)
		}
	}
}
