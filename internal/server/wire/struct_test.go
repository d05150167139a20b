package wire

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/testkit/rpctest"
)

func randomStruct(random *rand.Rand, depth int) map[string]any {
	leaves := []any{nil, true, false, "", "é\"\\\n\x00<,", 0, math.Copysign(0, -1), 1e21, 1e-7, 1 << 53, random.NormFloat64(), []any{}}
	object := map[string]any{}
	for range random.IntN(6) {
		value := leaves[random.IntN(len(leaves))]
		if depth > 0 && random.IntN(2) == 0 {
			value = []any{value, randomStruct(random, depth-1)}
		}
		object[strings.Repeat("\""+strconv.Itoa(random.IntN(20)), random.IntN(3))] = value
	}
	return object
}

func TestAStructReadsAsProtobufWouldWriteIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		object, err := structpb.NewStruct(randomStruct(random, 3))
		rpctest.NoError(t, err)
		data, err := proto.Marshal(object)
		rpctest.NoError(t, err)
		want := jsontext.Value(protojson.Format(object))
		rpctest.NoError(t, want.Compact())
		if got := structJSON(data); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		if len(data) > 0 {
			data[random.IntN(len(data))] = byte(random.Uint32())
			structJSON(data) // must not panic
		}
	}
}

func TestPeekingFindsTheGrantOrNothing(t *testing.T) {
	check := rpctest.CallWith("alice", `["grant"`, `{"grant": "bob", "a": "`+strings.Repeat("x", 200)+`"}`)
	batch := &pb.CheckBatchRequest{Checks: []*pb.CheckRequest{check, rpctest.Call("carol", "t")}}
	binary := func(message proto.Message) string {
		data, err := proto.Marshal(message)
		rpctest.NoError(t, err)
		return string(data)
	}
	json := `{"tool": "[", "args": {"grant": "bob"}, "grant": "alice", "session": "` + strings.Repeat("x", 200) + `"}`
	for data, peek := range map[string]func([]byte, bool) string{
		binary(check): PeekCheck, binary(batch): PeekBatch, json: PeekCheck, `{"checks": [` + json + `, {"grant": "carol"}]}`: PeekBatch,
	} {
		for cut := range len(data) {
			if got := peek([]byte(data[:cut]), data[0] == '{'); got != "alice" && (got != "" || cut > 100) {
				t.Fatalf("%q: got %q", data[:cut], got)
			}
		}
	}
}
