package wire

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/rpc"
)

// The fields of google.protobuf.Value.
const (
	nullKind protowire.Number = iota + 1
	numberKind
	stringKind
	boolKind
	structKind
	listKind
)

var errNotJSON = errors.New("the value has no form in JSON")

// structJSON turns a google.protobuf.Struct into JSON. Building the message would take up to fifty times its size.
func structJSON(data []byte) []byte {
	text, err := appendStruct(make([]byte, 0, len(data)+2), data, 1)
	if err != nil {
		return []byte(rpc.Unreadable)
	}
	return text[:min(len(text), args.MaxSize+1)]
}

// appendStruct sorts the keys, since protobuf writes a map in any order.
func appendStruct(text, data []byte, depth int) ([]byte, error) {
	type member struct{ key, value []byte }
	var members []member
	err := readElements(data, func(entry []byte) error {
		var m member
		err := readFields(entry, func(number protowire.Number, kind protowire.Type, value []byte) error {
			switch {
			case kind == protowire.BytesType && number == 1:
				m.key = value
			case kind == protowire.BytesType && number == 2 && m.value == nil:
				m.value = value
			default:
				return errNotJSON
			}
			return nil
		})
		if err != nil || len(m.value) == 0 {
			return errNotJSON
		}
		members = append(members, m)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	text = append(text, '{')
	for _, m := range members {
		text, err = jsontext.AppendQuote(text, m.key)
		if err != nil {
			return nil, err
		}
		text, err = appendValue(append(text, ':'), m.value, depth)
		if err != nil {
			return nil, err
		}
		text = append(text, ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}'), nil
}

func appendList(text, data []byte, depth int) ([]byte, error) {
	text = append(text, '[')
	err := readElements(data, func(element []byte) (err error) {
		text, err = appendValue(text, element, depth)
		text = append(text, ',')
		return err
	})
	return append(bytes.TrimSuffix(text, []byte(",")), ']'), err
}

// appendValue takes only a value that is one field, since protobuf would merge several.
func appendValue(text, data []byte, depth int) ([]byte, error) {
	number, kind, size := protowire.ConsumeField(data)
	if size != len(data) {
		return nil, errNotJSON
	}
	value := fieldValue(data, kind)
	switch {
	case kind == protowire.VarintType && number == nullKind, depth > args.MaxDepth: // the engine denies such depth
		return append(text, "null"...), nil
	case kind == protowire.VarintType && number == boolKind:
		n, _ := protowire.ConsumeVarint(value)
		return strconv.AppendBool(text, n != 0), nil
	case kind == protowire.Fixed64Type && number == numberKind:
		bits, _ := protowire.ConsumeFixed64(value)
		n := math.Float64frombits(bits)
		if math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, errNotJSON
		}
		return append(text, jsontext.Float(n).String()...), nil
	case kind == protowire.BytesType && number == stringKind:
		return jsontext.AppendQuote(text, value)
	case kind == protowire.BytesType && number == structKind:
		return appendStruct(text, value, depth+1)
	case kind == protowire.BytesType && number == listKind:
		return appendList(text, value, depth+1)
	default:
		return nil, errNotJSON
	}
}
