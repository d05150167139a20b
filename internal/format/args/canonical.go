package args

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendCanonical writes JSON that is the same for all spellings of a value: keys sorted, strings
// with the fewest escapes, and numbers as exact decimals. Stored digests depend on it.
func (v Value) AppendCanonical(b []byte) []byte {
	switch v.Kind() {
	case String:
		b, _ = jsontext.AppendQuote(b, v.Text()) // Parse has checked it
		return b
	case Number:
		if n, err := v.Number(); err == nil {
			return append(b, n.String()...)
		}
		return append(b, v.Raw()...)
	case List:
		b = append(b, '[')
		for element := range v.Elements() {
			b = append(element.AppendCanonical(b), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), ']')
	case Object:
		return v.appendObject(b)
	default:
		return append(b, v.Raw()...)
	}
}

func (v Value) appendObject(b []byte) []byte {
	type member struct {
		key   []byte
		value Value
	}
	members := slices.Grow(make([]member, 0, 8), v.Len())
	for key, value := range v.Members() {
		members = append(members, member{key.Text(), value})
	}
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	b = append(b, '{')
	for _, m := range members {
		b, _ = jsontext.AppendQuote(b, m.key)
		b = append(m.value.AppendCanonical(append(b, ':')), ',')
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}
