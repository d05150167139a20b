package wire

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/format/rawjson"
)

// PeekCheck returns the grant of a check that is cut short, if it came before the cut. It only picks a queue.
func PeekCheck(head []byte, json bool) string {
	if json {
		return rawjson.Text(head, "grant")
	}
	var req decision.Request
	_ = readCheck(head, &req)
	return req.Grant
}

// PeekBatch is PeekCheck for the first check of a batch.
func PeekBatch(head []byte, json bool) string {
	if json {
		_, checks, _ := bytes.Cut(head, []byte("["))
		return PeekCheck(checks, json)
	}
	number, kind, tagSize := protowire.ConsumeTag(head)
	if number != elementField || kind != protowire.BytesType {
		return ""
	}
	size, sizeSize := protowire.ConsumeVarint(head[tagSize:])
	if sizeSize < 0 {
		return ""
	}
	check := head[tagSize+sizeSize:]
	return PeekCheck(check[:min(size, uint64(len(check)))], json)
}
