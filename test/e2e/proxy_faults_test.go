package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
)

func callText(id, tool string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool + `"}}`
}

// pipeThrough gives some lines to a proxy on stdio, and returns its output once it has ended.
func pipeThrough(t *testing.T, lines []string, flags ...string) outcome {
	t.Helper()
	cmd := binary().Command(patiently(t), nil, append([]string{"proxy", "--grant", "alice"}, flags...)...)
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	return finish(t, cmd)
}

func TestAServerThatDiesGivesAnErrorAndStaysCharged(t *testing.T) {
	t.Parallel()
	for _, client := range []string{"stdio", "http"} {
		g, j := serve(t, proxyFolder), newJournal(t)
		route{client, "stdio", "2025-11-25"}.open(t, j, "--addr", g.GRPCAddr, "--timeout", "1m").expectFailure(t, "die", "exit status 3")
		j.awaitNoProcess(t)
		g.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/deaths": 1})
	}
}

func TestAServerThatHangsGivesAnErrorAndStaysCharged(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	g, j := serve(t, proxyFolder), newJournal(t)
	deaf := []string{"--", "sh", "-c", `trap "" TERM; sleep 600 & printf 'pid %s\n' $$ $! >>"$0"; wait`, string(j)}

	for _, server := range [][]string{deaf, {"--upstream", silent.URL}} {
		flags := append([]string{"--addr", g.GRPCAddr, "--timeout", "1m", "--upstream-timeout", "2s"}, server...)
		expectMentions(t, pipeThrough(t, []string{callText("7", "stall")}, flags...).stdout, `"id":7`, "did not answer within 2s")
		proxy, url := httpProxy(t, flags...)
		expectMentions(t, post(t, url, callText("8", "stall"), "Authorization", "Bearer "+aliceToken).body, `"id":8`, "did not answer within 2s")
		check(t, proxy.Stop())
	}
	j.awaitNoProcess(t)
	g.expectUsage(t, &pb.ListCountersRequest{}, map[string]float64{"alice/stalls": 4})
}

func TestOnlyACallThatWasNotSentIsRefunded(t *testing.T) {
	t.Parallel()
	var received atomic.Int32
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if received.Add(1); r.URL.Path == "/hang-up" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "broken", http.StatusInternalServerError)
	}))
	t.Cleanup(broken.Close)

	for upstream, want := range map[string]map[string]float64{
		"https" + strings.TrimPrefix(broken.URL, "http"): {}, // the handshake fails
		broken.URL + "/hang-up":                          {"alice/stalls": 2},
		broken.URL + "/error":                            {"alice/stalls": 2},
	} {
		g := serve(t, proxyFolder)
		flags := []string{"--addr", g.GRPCAddr, "--timeout", "1m", "--upstream", upstream}
		expectMentions(t, pipeThrough(t, []string{callText("1", "stall")}, flags...).stdout, `"id":1,"error"`)
		_, url := httpProxy(t, flags...)
		if got := post(t, url, callText("1", "stall"), "Authorization", "Bearer "+aliceToken); strings.Contains(got.body, "127.0.0.1") {
			t.Errorf("the agent was told an address: %s", got.body)
		}
		g.expectUsage(t, &pb.ListCountersRequest{}, want)
	}
	if got := received.Load(); got != 4 {
		t.Errorf("the server got %d calls, want each of 4 once", got)
	}
}

func TestStoppingTheProxyLeavesNoProcess(t *testing.T) {
	t.Parallel()
	j := newJournal(t)
	flags := append([]string{"--policy", proxyFolder, "--"}, j.command()...)
	check(t, connect(t, stdioProxy(t, flags...), "").Close())
	proxy, url := httpProxy(t, flags...)
	connect(t, overHTTP(url, aliceToken), "2025-11-25").expectEcho(t, "echo", "hello")
	check(t, proxy.Stop())
	j.awaitNoProcess(t)
}

func TestTheServerGetsWhatWasCheckedByteForByte(t *testing.T) {
	t.Parallel()
	passed := []string{
		`{"jsonrpc":"2.0", "method":"vendor/unknown","params":{"n":1.0e+400,"s":"\u00e9"},"extra":[]}`,
		`{"jsonrpc":"2.0","id":"theirs","result":{"n":12345678901234567890}}`,
	}
	refused := []string{
		"[" + callText("1", "get-env") + "]",
		`{"jsonrpc":"2.0","id":2,"method":"ping","method":"tools/call","params":{"name":"get-env"}}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get-env"}}`,
		callText("3", "get-env")[:40],
	}
	j := newJournal(t)
	o := pipeThrough(t, slices.Concat(refused, passed), "--policy", proxyFolder, "--", "sh", "-c", `sed 's/^/got /' >"$0"`, string(j))
	j.expect(t, "got", passed...)
	expectMentions(t, o.stdout, `"id":null,"error"`, `"id":2,"error"`, `"id":3,"error"`)
}

func TestAListIsFilteredWhateverRequestItAnswers(t *testing.T) {
	t.Parallel()
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	const list = `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"echo"},{"name":"get-env"}]}}`
	const filtered = `"tools":[{"name":"echo"}]`
	expectMentions(t, pipeThrough(t, []string{ping}, "--policy", proxyFolder, "--", "sh", "-c", `read -r _; echo "$0"; cat`, list).stdout, filtered)
	for contentType, body := range map[string]string{"application/json": list, "text/event-stream": "data: " + list + "\n\n"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		_, url := httpProxy(t, "--policy", proxyFolder, "--upstream", server.URL)
		post(t, url, ping, asAlice...).expect(t, http.StatusOK, filtered)
	}
}

func TestAResumableStreamThatBreaksGivesAnError(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "id: 1\ndata:\n\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	_, url := httpProxy(t, "--policy", proxyFolder, "--upstream", server.URL)
	post(t, url, callText("1", "echo"), asAlice...).expect(t, http.StatusOK, `"id":1,"error"`)
}

func TestTheProxyEndsWithItsInputThoughTheServerDoesNotRead(t *testing.T) {
	t.Parallel()
	large := `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"` + strings.Repeat("a", 1<<20) + `"}}`
	if o := pipeThrough(t, []string{large}, "--policy", proxyFolder, "--", "sleep", "600"); o.exit != 0 || !strings.Contains(o.stdout, `"id":1,"error"`) {
		t.Errorf("got %+v", o)
	}
}
