package e2e

import (
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/testkit/child"
	"github.com/tollgate/tollgate/internal/testkit/faultproxy"
	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/internal/testkit/testenv"
)

func TestLogFollowsAnotherReplicasDenialsThroughARestart(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	deciding, asked := serve(t, limitsPolicy, "--redis", url), serve(t, limitsPolicy, "--redis", url)
	address := faultproxy.Start(t, asked.GRPCAddr)
	deny := func(tool string) { must(t, deciding.Check, callWith("alice", tool, `{"token": "`+secret+`"}`)) }

	deny("first")
	follower, err := child.Start(binary().Command(t.Context(), nil, "log", "--denied", "--follow", "--addr", address.Addr))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(follower.Kill)
	await := func(text string) {
		t.Helper()
		testenv.Eventually(t, "the log shows "+text, func() bool { return strings.Contains(follower.Output(), text) })
	}
	await("first")

	asked.stop(t)
	await("Trying again")
	deny("second")
	address.Retarget(serve(t, limitsPolicy, "--redis", url).GRPCAddr)
	await("second")
	deny("third")
	await("third")

	for _, tool := range []string{"first", "second", "third"} {
		if strings.Count(follower.Output(), tool) != 1 {
			t.Errorf("%s should show once in:\n%s", tool, follower.Output())
		}
	}
	expectNoSecret(t, "the log", follower.Output())
}
