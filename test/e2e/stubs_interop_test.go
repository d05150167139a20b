//go:build interop

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	authzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func readExample[T any](t *testing.T, name string) (value T) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(examples, name))
	check(t, err)
	check(t, yaml.Unmarshal(text, &value))
	return value
}

func TestTheEnvoyExampleFitsEnvoysProtos(t *testing.T) {
	t.Parallel()
	text, err := json.Marshal(readExample[map[string]any](t, "envoy/envoy.yaml"))
	check(t, err)
	var config bootstrapv3.Bootstrap
	check(t, protojson.Unmarshal(text, &config))

	var (
		manager *managerv3.HttpConnectionManager
		filter  *authzv3.ExtAuthz
		route   *authzv3.ExtAuthzPerRoute
	)
	check(t, protorange.Range(config.ProtoReflect(), func(values protopath.Values) error { // which opens each Any
		message, ok := values.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		switch m := message.Interface().(type) {
		case *managerv3.HttpConnectionManager:
			manager = m
		case *authzv3.ExtAuthz:
			filter = m
		case *authzv3.ExtAuthzPerRoute:
			route = m
		}
		if m, ok := message.Interface().(interface{ ValidateAll() error }); ok {
			return m.ValidateAll()
		}
		return nil
	}))
	if body := filter.GetWithRequestBody(); len(manager.GetHttpFilters()) != 2 || filter.GetFailureModeAllow() || !body.GetPackAsBytes() ||
		body.GetAllowPartialMessage() || filter.GetGrpcService().GetTimeout().AsDuration() < decision.DefaultStoreTimeout+time.Second/2 {
		t.Errorf("the filter {%v} does not fail closed, or lacks the body", filter)
	}

	g := serve(t, sharedLimits)
	for tool, status := range map[string]int{"echo": 0, "get-env": http.StatusOK} {
		attributes := rpctest.EnvoyPost(aliceToken, callText("1", tool))
		attributes.ContextExtensions = route.GetCheckSettings().GetContextExtensions()
		g.ExpectAuthz(t, attributes, status, "")
	}
}

// extMcpMessage is an McpRequest or an McpResponse.
type extMcpMessage struct {
	ServiceNames []string          `json:"serviceNames"`
	Method       string            `json:"method"`
	Metadata     map[string]string `json:"metadataContext"`
	Request      []byte            `json:"mcpRequest,omitzero"`
	Response     []byte            `json:"mcpResponse,omitzero"`
}

type extMcpResult struct {
	Pass    *struct{} `json:"pass"`
	Mutated []byte    `json:"mutated"`
	Error   struct {
		Code   string `json:"code"`
		Reason string `json:"reason"`
	} `json:"error"`
}

func TestAgentgatewayThroughItsOwnStubs(t *testing.T) {
	t.Parallel()
	type processor struct {
		FailureMode       string `yaml:"failureMode"`
		Methods, Metadata map[string]string
	}
	example := readExample[struct {
		MCP struct {
			Policies struct {
				Guardrails struct{ Processors []processor } `yaml:"mcpGuardrails"`
			}
		}
	}](t, "agentgateway/config.yaml").MCP.Policies.Guardrails.Processors[0]
	if example.FailureMode != "failClosed" {
		t.Errorf("the example has failureMode %q", example.FailureMode)
	}

	g, stubs := serve(t, proxyFolder), testenv.Program(t, "extmcp")
	const list = `{"tools":[{"name":"echo"},{"name":"get-env"}]}`
	for _, c := range []struct{ subject, servers, method, body, want string }{
		{"alice", "demo", "tools/call", `{"name":"once"}`, "pass"},
		{"alice", "demo", "tools/call", `{"name":"once"}`, "RESOURCE_EXHAUSTED The limit is 1 per hour"},
		{"bob", "demo", "tools/call", `{"name":"echo","arguments":{"text":"forbidden"}}`, "PERMISSION_DENIED Say something else."},
		{"bob", "demo", "tools/call", `{"name":"echo","Name":"get-env"}`, "PERMISSION_DENIED The request was refused"},
		{"bob", "demo", "tools/call", "", "PERMISSION_DENIED The request was refused"},
		{"bob", "demo", "tools/call", `{"name":"pay"}`, "PERMISSION_DENIED The call awaits a person's approval. Wait, then repeat it unchanged."},
		{"bob", "closed", "tools/call", `{"name":"echo"}`, "PERMISSION_DENIED You have no access"},
		{"", "demo", "tools/call", `{"name":"echo"}`, "PERMISSION_DENIED The request carries no credentials"},
		{"", "demo", "tools/list", list, "PERMISSION_DENIED The request carries no credentials"},
		{"bob", "demo", "tools/list", list, `{"cacheScope":"private","tools":[{"name":"echo"}]}`},
		{"bob", "demo closed", "tools/list", `{"tools":[{"name":"closed_echo"},{"name":"demo_echo"},{"name":"demo_get-env"}]}`, `"tools":[{"name":"demo_echo"}]`},
	} {
		message := extMcpMessage{ServiceNames: strings.Fields(c.servers), Method: c.method, Metadata: map[string]string{}}
		for key, expression := range example.Metadata {
			message.Metadata[key] = strings.Replace(expression, "jwt.sub", c.subject, 1)
		}
		phase := example.Methods[c.method]
		if message.Request = []byte(c.body); phase == "response" {
			message.Request, message.Response = nil, message.Request
		}
		text, err := json.Marshal(message)
		check(t, err)
		var result extMcpResult
		check(t, json.Unmarshal([]byte(run(t, stubs, g.GRPCAddr, phase, string(text))), &result))
		got := string(result.Mutated) + result.Error.Code + " " + result.Error.Reason
		if result.Pass != nil {
			got = "pass"
		}
		expectMentions(t, got, c.want)
	}

	guarded := serve(t, proxyFolder, "--tokens", tokensFile(t))
	expectMentions(t, finish(t, exec.CommandContext(patiently(t), stubs, guarded.GRPCAddr, "request", "{}")).stderr, "Unauthenticated")
}
