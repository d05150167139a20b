package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/metadata"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

// awaitLines waits until a file has a number of lines, each of which must be JSON.
func awaitLines(t *testing.T, path string, count int) (lines []string) {
	t.Helper()
	testenv.Eventually(t, path+" has its lines", func() bool {
		text, _ := os.ReadFile(path)
		lines = strings.Split(string(text), "\n")
		lines = lines[:len(lines)-1]
		return len(lines) >= count
	})
	for _, line := range lines {
		if !jsontext.Value(line).IsValid() || len(lines) != count {
			t.Fatalf("got %q, want %d lines of JSON", lines, count)
		}
	}
	return lines
}

func TestTheDecisionLogSaysWhy(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	g := serve(t, policyFile(t, `
default: deny
tools:
  pay:
    approve_if: [{conditions: []}]
    deny_if: [{conditions: [], mode: shadow}]
    limits: [{max: 1, window: day}]`), "--decision-log", path, "--tokens", tokensFile(t))
	c := g.as(adminToken)

	const traceID = "0102030405060708090a0b0c0d0e0f10"
	request := callWith("alice", "pay", `{"password": "`+secret+`", "n": {"inner": 1}}`)
	request.Server, request.RequestId = "bank", "r1"
	response, err := c.Check(metadata.AppendToOutgoingContext(patiently(t), "traceparent", "00-"+traceID+"-0000000000000001-00"), request)
	check(t, err)
	line := awaitLines(t, path, 1)[0]
	expectMentions(t, line, `"time":"20`, `Z","event":"check","grant":"alice","server":"bank","tool":"pay","arg_keys":["password","n"]`,
		`"policy":"default","policy_digest":"sha256:`, `"verdict":"approval_required","reason":"approval_pending","rule":"/tools/pay/approve_if/0"`,
		response.GetApprovalId(), `"shadow":[{"verdict":"deny","reason":"rule","rule":"/tools/pay/deny_if/0"}]`, `"request_id":"r1"`, `"latency_ms":`, traceID)

	check(t, os.Rename(path, path+".1"))
	c.approve(t, response.GetApprovalId())
	c.expect(t, request, allowed)
	must(t, c.ResetCounters, &pb.ResetCountersRequest{Grant: "alice"})
	must(t, c.SuspendGrant, &pb.SuspendGrantRequest{Grant: "alice", Reason: "looping"})
	must(t, c.ResumeGrant, &pb.ResumeGrantRequest{Grant: "alice"})
	post(t, g.forwardAuth()+"/bank", "[]", "X-Tollgate-Token", checkToken).expect(t, http.StatusForbidden)
	g.stop(t)

	rest := strings.Join(awaitLines(t, path, 6), "\n")
	expectMentions(t, rest, `Z","event":"approve","by":"on-call","grant":"alice"`, `"verdict":"allow","approval_id":"`+response.GetApprovalId(),
		`"event":"reset","by":"on-call"`,
		`"event":"suspend","by":"on-call","grant":"alice","note":"looping"`, `"event":"resume"`, `"reason":"invalid_arguments"`)
	expectNoSecret(t, "the decision log", line+rest)
	awaitLines(t, path+".1", 1)
}

func TestAFullDiskIsCounted(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	g := serve(t, limitsPolicy, "--decision-log", "/dev/full")
	g.expect(t, call("alice", "ping"), allowed)
	testenv.Eventually(t, "the line is counted", func() bool { return strings.Contains(g.get(t, "/metrics"), "tollgate_decision_log_dropped_total 1\n") })
}
