package wire

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tollgate/tollgate/decision"
	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/rpc"
)

// readJSON puts a check into binary form, so that there is one decoder. It refuses an unknown field, so
// that a misspelt dry_run cannot become a real run.
func readJSON(data []byte, target any) (err error) {
	switch target := target.(type) {
	case proto.Message:
		return protojson.Unmarshal(data, target)
	case *[]decision.Request:
		data, err = batchToBinary(data)
	default:
		data, err = checkToBinary(data)
	}
	if err != nil {
		return err
	}
	return readBinary(data, target)
}

// checkToBinary keeps the arguments as written, with their big integers and duplicate keys. It leaves
// empty ones in their place, so that protojson still refuses a second set.
func checkToBinary(data []byte) ([]byte, error) {
	var arguments []byte
	for m := range rawjson.Members(data) {
		if m.Name == "args" && m.Value.Kind() != 'n' {
			data, arguments = m.Replace(data, []byte("{}")), m.Value
			break
		} else if (m.Name == "args_json" || m.Name == "argsJson") && m.Value.Kind() == '"' {
			text, ok := rawjson.Unquote(m.Value)
			if !ok {
				text = rpc.Unreadable
			}
			data, arguments = m.Replace(data, []byte(`""`)), []byte(text)
			break
		}
	}
	binary, err := toBinary(data, new(tollgatev1.CheckRequest))
	return appendBytes(binary, textField, arguments), err
}

func batchToBinary(data []byte) ([]byte, error) {
	var checks jsontext.Value
	for m := range rawjson.Members(data) {
		if m.Name == "checks" && m.Value.Kind() == '[' {
			data, checks = m.Replace(data, []byte("[]")), m.Value
			break
		}
	}
	binary, err := toBinary(data, new(tollgatev1.CheckBatchRequest))
	count := 0
	for text := range rawjson.Elements(checks) {
		if err != nil || count > decision.MaxBatch {
			break
		}
		check, err := checkToBinary(text)
		if err != nil && text.IsValid(jsontext.AllowDuplicateNames(true)) {
			return nil, fmt.Errorf("checks[%d]: %w", count, err)
		} else if err != nil {
			check = nil // a name is not Unicode; as in readBatch
		}
		binary = appendElement(binary, check)
		count++
	}
	return binary, err
}

func toBinary(data []byte, message proto.Message) ([]byte, error) {
	if err := protojson.Unmarshal(data, message); err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}
