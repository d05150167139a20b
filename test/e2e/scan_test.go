package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tollgate/tollgate/internal/scan"
)

func scanRecord(t *testing.T, args ...string) (record scan.Record) {
	t.Helper()
	o := tollgate(t, append([]string{"scan", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(o.stdout), &record); err != nil || o.exit != 0 {
		t.Fatalf("%v: %+v", err, o)
	}
	expectNoSecret(t, "the record", o.stdout)
	return record
}

func TestAScanReadsEveryPageAndCallsNoTool(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]func(journal) []string{
		"stdio": func(j journal) []string { return append([]string{"--"}, j.command()...) },
		"http":  func(j journal) []string { return []string{"--upstream", j.overHTTP(t, mcp.StreamableHTTPOptions{})} },
		"stateless http": func(j journal) []string {
			return []string{"--upstream", j.overHTTP(t, mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})}
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJournal(t)
			record := scanRecord(t, source(j)...)
			if record.Server.Name != "demo" || record.Server.Verified || len(record.Tools) != 8 {
				t.Errorf("got %+v, want the 8 tools of an unverified demo", record)
			}
			want := scan.Grade("F") // it has a Financial tool, and is open to all
			if name == "stdio" {
				want = "D"
				j.awaitNoProcess(t)
			}
			if record.Grade != want {
				t.Errorf("got grade %s, want %s", record.Grade, want)
			}
			j.expect(t, "call")
		})
	}
}

func TestAScanReportsWhatAGuardedServerAdvertises(t *testing.T) {
	t.Parallel()
	inner, err := url.Parse(newJournal(t).overHTTP(t, mcp.StreamableHTTPOptions{}))
	check(t, err)
	pass := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: inner.Scheme, Host: inner.Host})
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/.well-known/oauth-protected-resource/mcp":
			fmt.Fprint(w, `{"authorization_servers": ["https://login.example.com"], "scopes_supported": ["notes"]}`)
		case r.Header.Get("Authorization") == "Bearer "+secret:
			pass.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="demo"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer guard.Close()

	record := scanRecord(t, "--upstream", guard.URL+"/mcp?key="+secret, "--header", "Authorization: Bearer "+secret)
	if auth := record.Auth; auth.Open == nil || *auth.Open || auth.Challenge != `Bearer realm="demo"` ||
		!slices.Equal(auth.AuthorizationServers, []string{"https://login.example.com"}) || record.Grade != "D" {
		t.Errorf("got %+v and grade %s", auth, record.Grade)
	}
	expectMentions(t, tollgate(t, "scan", "--upstream", guard.URL+"/mcp").stderr, "--header", "login.example.com")
}

// scriptedServer answers each request on HTTP with what reply returns: a result, or else an error.
func scriptedServer(t *testing.T, reply func(method string, id int) (result string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     int    `json:"id"`
			Method string `json:"method"`
		}
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &request) != nil || request.ID == 0 {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if result := reply(request.Method, request.ID); result != "" {
			fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %d, "result": %s}`, request.ID, result)
		} else {
			fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %d, "error": {"code": -32601, "message": "no\u001b[2J"}}`, request.ID)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAScanSpeaksToAServerWithoutAHandshake(t *testing.T) {
	t.Parallel()
	record := scanRecord(t, "--upstream", scriptedServer(t, func(method string, _ int) string {
		return map[string]string{
			"server/discover": `{"capabilities": {"tools": {}}, "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "modern"}}}`,
			"tools/list":      `{"tools": [{"name": "get_time"}]}`,
		}[method]
	}))
	if record.Server.Name != "modern" || len(record.Tools) != 1 || record.Grade != "A" {
		t.Errorf("got %+v", record)
	}
}

func TestAServerThatShowsStrangersNoToolIsNotOpen(t *testing.T) {
	t.Parallel()
	var listed atomic.Bool // the scan asks with its credentials first
	record := scanRecord(t, "--upstream", scriptedServer(t, func(method string, _ int) string {
		if method == "tools/list" && !listed.Swap(true) {
			return `{"tools": [{"name": "delete_all"}]}`
		}
		return `{"tools": []}`
	}))
	if record.Grade != "D" {
		t.Errorf("got %+v", record)
	}
}

func TestAScanOfABadServerEndsInAClearError(t *testing.T) {
	t.Parallel()
	lists := func(page func(id int) string) []string {
		return []string{"--upstream", scriptedServer(t, func(method string, id int) string {
			if method == "initialize" {
				return `{"protocolVersion": "2025-11-25", "capabilities": {}}`
			}
			return page(id)
		})}
	}
	for want, args := range map[string][]string{
		"within 300ms (--timeout)": {"--timeout", "300ms", "--", "sh", "-c", "trap '' TERM; sleep 600"},
		"| no database":            {"--", "sh", "-c", "echo no database >&2; exit 3"},
		"no-such-server":           {"--", "no-such-server"},
		"never ends":               lists(func(int) string { return `{"tools": [], "nextCursor": "again"}` }),
		"within 1s (--timeout)": append(lists(func(int) string {
			<-t.Context().Done()
			return ""
		}), "--timeout", "1s"),
		"larger than the limit": lists(func(id int) string {
			return fmt.Sprintf(`{"tools": [{"name": "a", "description": %q}], "nextCursor": "%d"}`, strings.Repeat("a", 1<<20), id)
		}),
		"malformed":     lists(func(int) string { return `{"tools": 7}` }),
		"is no string":  lists(func(int) string { return `{"tools": [], "nextCursor": 2}` }),
		"with an error": lists(func(id int) string { return map[int]string{2: `{"tools": [], "nextCursor": "2"}`}[id] }),
	} {
		o := tollgate(t, append([]string{"scan"}, args...)...)
		if o.exit != 2 || o.stdout != "" || !strings.Contains(o.stderr, want) || strings.Contains(o.stderr, "\x1b") {
			t.Errorf("got %+v, want an error about %q", o, want)
		}
	}
}
