package compat

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"
	"go.yaml.in/yaml/v4"

	"github.com/tollgate/tollgate/internal/testkit/redistest"
	"github.com/tollgate/tollgate/test/localgate"
)

// token has a name, which approvals and suspensions then store.
const token = "a-token-for-the-compatibility-tests"

// scenario is one way of filling a Redis, and of reading it back.
type scenario struct {
	Cluster bool
	Write   []step
	Read    []step
}

// step is a call with its answer, a command to Redis, or a pause.
type step struct {
	Call       string
	With, Want object
	Redis      []any
	Wait       time.Duration
}

func TestStoredState(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, file := range must(os.ReadDir(r.path("scenarios")))(t) {
			var s scenario
			check(t, yaml.Load(must(os.ReadFile(r.path("scenarios/"+file.Name())))(t), &s, yaml.WithKnownFields()))
			name := strings.TrimSuffix(file.Name(), ".yaml")
			t.Run(name+" is written as it was", func(t *testing.T) { s.testWriting(t, r, name) })
			t.Run(name+" is read whole", func(t *testing.T) { s.testReading(t, r, name) })
		}
	})
}

// testWriting shows that the release could read what today's replicas write beside it.
func (s scenario) testWriting(t *testing.T, r release, name string) {
	client, log, known := s.startRedis(t), filepath.Join(t.TempDir(), "log"), names{}
	server := r.serveOn(t, client, "--decision-log", log)
	play(t, s.Write, server, client, known)
	check(t, server.Stop())

	today := takeSnapshot(t, client, known)
	var released snapshot
	text := must(json.Marshal(today, jsontext.Multiline(true), json.Deterministic(true)))(t)
	check(t, json.Unmarshal(r.fixture(t, name+".redis.json", append(text, '\n')), &released))
	expectKept(t, released.forms(), today.forms())

	lines := must(os.ReadFile(log))(t)
	expectLogged(t, r.fixture(t, name+".log.jsonl", lines), lines)
}

func (s scenario) testReading(t *testing.T, r release, name string) {
	var released snapshot
	check(t, json.Unmarshal(must(os.ReadFile(r.path(name+".redis.json")))(t), &released))
	client := s.startRedis(t)
	released.restore(t, client)
	play(t, s.Read, r.serveOn(t, client), client, released.Names)
}

// startRedis needs just one node for a cluster, on which calls still go slot by slot.
func (s scenario) startRedis(t *testing.T) *redis.Client {
	if s.Cluster {
		return redistest.Client(t, redistest.StartCluster(t, 1, 0, "--cluster-announce-ip", "127.0.0.1").Nodes[0])
	}
	return redistest.Start(t).Client
}

func (r release) serveOn(t *testing.T, client *redis.Client, flags ...string) *localgate.Server {
	return r.serve(t, append(flags, storeFlags(t, client)...)...)
}

func storeFlags(t *testing.T, client *redis.Client) []string {
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	check(t, os.WriteFile(tokens, fmt.Appendf(nil, "tokens: [{name: olga, role: admin, token: %s}]", token), 0o600))
	return []string{"--redis", "redis://" + client.Options().Addr, "--request-ttl", "960h", "--tokens", tokens}
}

func play(t *testing.T, steps []step, server *localgate.Server, client *redis.Client, known names) {
	for i, s := range steps {
		time.Sleep(s.Wait)
		if s.Redis != nil {
			check(t, client.Do(t.Context(), s.Redis...).Err())
		}
		if s.Call == "" {
			continue
		}
		request := string(must(json.Marshal(s.With))(t))
		for name, text := range known {
			request = strings.ReplaceAll(request, `"`+name+`"`, `"`+text+`"`)
		}
		code, answer := send(t, http.MethodPost, server.HTTPAddr+"/tollgate.v1."+s.Call, request)
		if code != http.StatusOK || !known.match(s.Want, parse(t, answer)) {
			t.Fatalf("step %d, %s %s\nwant %s\n got %s", i+1, s.Call, request, must(json.Marshal(s.Want))(t), answer)
		}
	}
}

// expectLogged wants each of the release's lines again, with all of its fields.
func expectLogged(t *testing.T, released, today []byte) {
	forms := func(log []byte) (lines []object) {
		for text := range bytes.Lines(log) {
			line := parse(t, timeInJSON.ReplaceAll(text, []byte(`"TIME"`)))
			for _, key := range []string{"latency_ms", "approval_id"} {
				line[key] = fmt.Sprintf("%T", line[key])
			}
			lines = append(lines, line)
		}
		return lines
	}
	written := forms(today)
	for _, want := range forms(released) {
		if !slices.ContainsFunc(written, func(got object) bool { return names{}.match(want, got) }) {
			t.Fatalf("the decision log has no line like %v, but:\n%s", want, today)
		}
	}
}
