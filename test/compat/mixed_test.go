package compat

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"

	"github.com/tollgate/tollgate/internal/testkit/testenv"
	"github.com/tollgate/tollgate/test/localgate"
)

// newTools follows the release's tools in both policies, and newKinds only in the new replica's.
const newTools = `
  spend:
    limits:
      - {counter: spent, max: 99, window: 360d, increment_from: args.amount}
      - {counter: pool, max: 99, window: 360d, increment_from: args.amount, scope: global}
`

const newKinds = `
  job:
    limits: [{counter: running, concurrent: 2, lease: 360d}]
  report:
    limits: [{counter: monthly, max: 9, period: month, timezone: Europe/Berlin}]
`

// Each turn is taken by the old replica or by the new one.
const sideBySide = `
# One limit, and each one's ids and refunds through the other.
- old: [{call: &check DecisionService/Check, with: &a {grant: g, tool: exact, request_id: a}, want: &allowed {verdict: VERDICT_ALLOW, replayed: null}}]
- new:
    - {call: *check, with: *a, want: &replayed {verdict: VERDICT_ALLOW, replayed: true}}
    - {call: *check, with: &b {grant: g, tool: exact, request_id: b}, want: *allowed}
    - {call: *check, with: &plain {grant: g, tool: exact}, want: *allowed}
    - {call: *check, with: &c {grant: g, tool: sync, request_id: c}, want: *allowed}
- old:
    - {call: *check, with: *b, want: *replayed}
    - {call: *check, with: *plain, want: &limited {reason: REASON_RATE_LIMITED}}
    - {call: &refund DecisionService/Refund, with: {grant: g, request_id: c}, want: {refunded: true}}
    - {call: *check, with: &d {grant: g, tool: sync, request_id: d}, want: *allowed}
- new:
    - {call: *check, with: *c, want: &ended {reason: REASON_REFUNDED}}
    - {call: *refund, with: {grant: g, request_id: d}, want: {refunded: true}}
    - {call: &settle DecisionService/Settle, with: {grant: g, request_id: c}, want: {settled: false}}
- old:
    - {call: *check, with: *d, want: *ended}
    - {call: &list AdminService/ListCounters, with: {}, want: {counters: [{counter: exact, used: 3}]}}

# The new one settles a call of each, and the old one cannot undo that.
- old: [{call: *check, with: &e {grant: g, tool: spend, request_id: e, args: {amount: 10}}, want: *allowed}]
- new:
    - {call: *check, with: &f {grant: g, tool: spend, request_id: f, args: {amount: 10}}, want: *allowed}
    - {call: *settle, with: {grant: g, request_id: e, costs: {spent: 4, pool: 3}}, want: {settled: true}}
    - {call: *settle, with: {grant: g, request_id: f, costs: {pool: 25}}, want: {settled: true}}
- old:
    - {call: *check, with: *e, want: *ended}
    - {call: *check, with: *f, want: *ended}
    - {call: *refund, with: {grant: g, request_id: e}, want: {refunded: false}}
    - {call: *refund, with: {grant: g, request_id: f}, want: {refunded: false}}
    - &known {call: *list, with: {}, want: {counters: [{counter: exact}, {counter: spent, used: 14}, {counter: pool, used: 28}]}}

# The old one passes over what is new. It learns of the suspension from a table that has the boost.
- new:
    - {call: *check, with: {grant: g, tool: job, request_id: h}, want: *allowed}
    - {call: *check, with: {grant: g, tool: report}, want: *allowed}
    - {call: AdminService/BoostLimit, with: {grant: g, counter: exact, add: 2, duration: 8640000s}, want: {boost: {add: 2}}}
    - {call: *check, with: *plain, want: *allowed}
    - {call: AdminService/SuspendGrant, with: {grant: other}, want: {}}
- await: {suspensions: [{grant: other}]}
  old:
    - {call: *check, with: *plain, want: *limited}
    - *known
    - {call: AdminService/ResumeGrant, with: {grant: other}, want: {}}
- new: [{call: AdminService/GetStatus, with: {}, want: {boosts: [{counter: exact}]}}]
`

type turn struct {
	Await    object // the old replica's status
	Old, New []step
}

func TestOldAndNewReplicasShareARedis(t *testing.T) {
	if *recorder != "" {
		t.Skip("a release records only its own fixtures")
	}
	t.Parallel()
	const r release = "testdata/94c4ae5"
	released := r.build(t)
	var turns []turn
	check(t, yaml.Load([]byte(sideBySide), &turns, yaml.WithKnownFields()))
	for name, s := range map[string]scenario{"node": {}, "cluster": {Cluster: true}} {
		t.Run(name, func(t *testing.T) {
			client := s.startRedis(t)
			flags := storeFlags(t, client)
			old := start(t, released, r.policiesWith(t, newTools), flags...)
			current := start(t, built, r.policiesWith(t, newTools+newKinds), flags...)
			for _, turn := range turns {
				if turn.Await != nil {
					testenv.Eventually(t, "the old replica has "+string(must(json.Marshal(turn.Await))(t)), func() bool {
						_, status := send(t, http.MethodPost, old.HTTPAddr+"/tollgate.v1.AdminService/GetStatus", "{}")
						return names{}.match(turn.Await, parse(t, status))
					})
				}
				play(t, turn.Old, old, client, names{})
				play(t, turn.New, current, client, names{})
			}
			expectNewLayouts(t, takeSnapshot(t, client, nil))
		})
	}
}

// expectNewLayouts shows that layout finds the times in the kinds of value that 94c4ae5 did not have.
func expectNewLayouts(t *testing.T, s snapshot) {
	forms := s.forms()
	for subject, ending := range map[string]string{
		":concurrent ": "01 RANDOM 1000 now+0d 1000",
		":request:f ":  `\n{\"pool\":25000}"`,
		"1:gexact ":    `01 now+0d 8.64e+12 "{\"grant\":\"g\",\"counter\":\"exact\",\"add\":2000,\"by\":\"olga\"}"`,
	} {
		if !slices.ContainsFunc(forms, func(f string) bool { return strings.Contains(f, subject) && strings.HasSuffix(f, ending) }) {
			t.Errorf("no value with %q ends in %s:\n%s", subject, ending, strings.Join(forms, "\n"))
		}
	}
}

func (r release) policiesWith(t *testing.T, tools string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(r.path("policies"))))
	file := filepath.Join(dir, "main.yaml")
	check(t, os.WriteFile(file, append(must(os.ReadFile(file))(t), tools...), 0o600))
	return dir
}

// build compiles the release from the git history.
func (r release) build(t *testing.T) localgate.Binary {
	if *prebuilt != "" {
		return localgate.Binary(*prebuilt)
	}
	commit, dir := filepath.Base(string(r)), t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "tollgate")
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit).Run() != nil {
		t.Skipf("this copy has no git history with %s; pass -released", commit)
	}
	for _, words := range [][]string{
		{"git", "-C", "../..", "archive", "-o", archive, commit},
		{"tar", "-xf", archive, "-C", dir},
		{"go", "build", "-C", dir, "-buildvcs=false", "-o", binary, "./cmd/tollgate"},
	} {
		if output, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", words, err, output)
		}
	}
	return localgate.Binary(binary)
}
