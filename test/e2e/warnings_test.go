package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
)

const warningPolicy = `
default: deny
tools:
  buy:
    limits: [{counter: spend, max: 10, window: hour, warn_at: 0.8, by: [args.shop]}]`

func TestReplicasWarnOnceAndShareABoost(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	defer hook.Close()
	policy, decisions := policyFile(t, warningPolicy), filepath.Join(t.TempDir(), "decisions.jsonl")
	flags := []string{"--redis", redistest.Start(t).URL(), "--webhook", hook.URL, "--decision-log", decisions}
	one, two := serve(t, policy, flags...), serve(t, policy, flags...)
	buy, look := callWith("alice", "buy", `{"shop": "`+secret+`"}`), callWith("alice", "buy", `{"shop": "`+secret+`"}`)
	look.DryRun = true

	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			if _, err := []*gate{one, two}[i%2].Check(timeLimit(t), buy); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	two.expect(t, buy, rateLimited)

	one.command(t, 0, "alice has 5 more on spend until 2", "grant", "boost", "alice", "spend", "--add", "5", "--duration", "1h")
	two.await(t, look, allowed)
	for range 3 { // which crosses 0.8 of the new max, in the same window
		two.expect(t, buy, allowed)
	}
	two.command(t, 0, "alice has 5 more on spend", "status")
	two.command(t, 0, "boosted by 5", "counters")
	one.command(t, 0, "no boost", "grant", "boost", "alice", "spend", "--add", "0")
	two.await(t, look, rateLimited)

	const metric = "tollgate_limit_warnings_total"
	if n := one.scrape(t).sum(metric, `counter="spend"`) + two.scrape(t).sum(metric, `counter="spend"`); n != 1 {
		t.Errorf("the metric counts %v warnings", n)
	}
	var post string
	select {
	case post = <-posts:
	case <-timeLimit(t).Done():
		t.Fatal("the webhook got no warning")
	}
	one.stop(t) // which sends what is queued
	two.stop(t)
	if len(posts) > 0 {
		t.Errorf("the webhook also got %s", <-posts)
	}
	expectMentions(t, post, "80%", "8 of 10 per hour", `"event":"warning","grant":"alice","counter":"spend","used":8,"max":10`)
	lines, err := os.ReadFile(decisions)
	check(t, err)
	logs := one.Output() + two.Output() + string(lines)
	if strings.Count(logs, "usage crossed warn_at") != 1 || strings.Count(logs, `"event":"warning"`) != 1 {
		t.Errorf("want one warning in each kind of log:\n%s", logs)
	}
	expectNoSecret(t, "a log or the post", logs+post)
}

func TestCommandsWordEachKindOfLimit(t *testing.T) {
	t.Parallel()
	g := serve(t, policyFile(t, `
default: deny
tools:
  run:
    limits:
      - {counter: running, concurrent: 3, lease: 1h}
      - {counter: monthly, max: 9, period: month, timezone: Europe/Berlin}`))
	o := tollgate(t, "check", "run", "--grant", "alice", "--request-id", "1", "--addr", g.GRPCAddr)
	expectMentions(t, o.stdout, "1 of 3 at once", "1 of 9 per calendar month (Europe/Berlin)", "expects Settle")
	expectMentions(t, tollgate(t, "counters", "--addr", g.GRPCAddr).stdout, "at once", "calendar month (Europe/Berlin)")
	if !must(t, g.Settle, &pb.SettleRequest{Grant: "alice", RequestId: "1"}).GetSettled() {
		t.Error("the command's request id could not be settled")
	}
}
