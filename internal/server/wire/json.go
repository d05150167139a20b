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

// readJSON refuses an unknown field, so that a misspelt dry_run cannot become a real run.
func readJSON(data []byte, target any) error {
	switch target := target.(type) {
	case *decision.Request:
		return readCheckJSON(data, target)
	case *[]decision.Request:
		return readBatchJSON(data, target)
	default:
		message, _ := target.(proto.Message)
		return protojson.Unmarshal(data, message)
	}
}

// readCheckJSON keeps the arguments as written, with their big integers and duplicate keys. It leaves
// empty ones in their place, so that protojson still refuses a second set.
func readCheckJSON(data []byte, req *decision.Request) error {
	var arguments []byte
	for m := range rawjson.Members(data) {
		if m.Name == "args" && m.Value.Kind() != 'n' {
			data, arguments = m.Replace(data, []byte("{}")), m.Value.Clone()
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
	err := transcode(data, new(tollgatev1.CheckRequest), req)
	if err == nil && arguments != nil {
		req.Args = arguments
	}
	return err
}

func readBatchJSON(data []byte, reqs *[]decision.Request) error {
	var checks jsontext.Value
	for m := range rawjson.Members(data) {
		if m.Name == "checks" && m.Value.Kind() == '[' {
			data, checks = m.Replace(data, []byte("[]")), m.Value
			break
		}
	}
	if err := transcode(data, new(tollgatev1.CheckBatchRequest), reqs); err != nil {
		return err
	}
	for text := range rawjson.Elements(checks) {
		var req decision.Request // stays empty if a name is not Unicode, as in readBatch
		if err := readCheckJSON(text, &req); err != nil && text.IsValid(jsontext.AllowDuplicateNames(true)) {
			return fmt.Errorf("checks[%d]: %w", len(*reqs), err)
		}
		*reqs = append(*reqs, req)
		if len(*reqs) > decision.MaxBatch {
			break
		}
	}
	return nil
}

// transcode hands JSON to the binary decoder, which alone knows a request's fields.
func transcode(data []byte, message proto.Message, target any) error {
	if err := protojson.Unmarshal(data, message); err != nil {
		return err
	}
	data, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return readBinary(data, target)
}
