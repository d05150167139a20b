package rawjson_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tollgate/tollgate/internal/format/rawjson"
)

func TestReadObjectKeepsWhatCameBeforeAMistake(t *testing.T) {
	for _, c := range []struct {
		text, members string
		err           error
	}{
		{` {"a": 1.0, "\u0061": {"b":1,"b":2}} `, `a=1.0 a={"b":1,"b":2} `, nil},
		{"{\"a\":\"\xff\"}", "a=\"\xff\" ", nil},
		{`{"a":1,"b":[`, "a=1 ", rawjson.ErrSyntax},
		{`{"a":1,"\ud800":2}`, "a=1 ", rawjson.ErrSyntax},
		{`{"a":1}{}`, "a=1 ", rawjson.ErrNotObject},
		{`[]`, "", rawjson.ErrNotObject},
	} {
		o, err := rawjson.ReadObject([]byte(c.text))
		var members []byte
		for _, m := range o {
			members = fmt.Appendf(members, "%s=%s ", m.Name, m.Value)
		}
		if got := string(members); got != c.members || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q, %v; want %q, %v", c.text, got, err, c.members, c.err)
		}
	}
}

func TestValuesStayAsWritten(t *testing.T) {
	const text = `{"n": 1e400, "a": {"s": "\u00e9", "s": "second", "half": "\ud800"}, "list": [ 1.0 , {"x": []} ]}`
	elements := func(array []byte) string { return fmt.Sprintf("%s", slices.Collect(rawjson.Elements(array))) }
	for _, c := range [][2]string{
		{string(rawjson.Lookup([]byte(text), "n")), "1e400"},
		{string(rawjson.Lookup([]byte(text), "n", "deeper")), ""},
		{rawjson.Text([]byte(text), "a", "s"), "é"},
		{rawjson.Text([]byte(text), "a", "half"), ""},
		{rawjson.Text([]byte(text), "n"), ""},
		{string(rawjson.Replace([]byte(`{ "a" : {"b": 1.0 }, "c": 1.0}`), []byte("[]"), "a", "b")), `{ "a" : {"b": [] }, "c": 1.0}`},
		{string(rawjson.Replace([]byte(text), []byte("0"), "a", "absent")), text},
		{elements(rawjson.Lookup([]byte(text), "list")), `[1.0 {"x": []}]`},
		{elements([]byte(`[1, {"cut`)), "[1]"},
		{elements([]byte(text)), "[]"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
