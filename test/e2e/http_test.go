package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// httpClient keeps no connections: one might outlive its replica and meet the next on the same port.
var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// jsonConn lets the generated gRPC clients post plain JSON to an address, so that one test serves
// both transports. Metadata becomes headers, and errors become gRPC statuses.
type jsonConn string

func (addr jsonConn) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	in, _ := request.(proto.Message)
	out, _ := response.(proto.Message)
	body, err := protojson.Marshal(in)
	if err != nil {
		return err
	}
	code, body, err := exchange(ctx, http.MethodPost, "http://"+string(addr)+method, body)
	if err != nil {
		return err
	}
	if code == http.StatusOK {
		return protojson.Unmarshal(body, out)
	}
	var failure struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	var grpcCode codes.Code
	if json.Unmarshal(body, &failure) != nil || grpcCode.UnmarshalJSON([]byte(strconv.Quote(strings.ToUpper(failure.Code)))) != nil {
		return fmt.Errorf("HTTP %d: %s", code, body)
	}
	return status.Error(grpcCode, failure.Message)
}

func (jsonConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

func exchange(ctx context.Context, method, url string, body []byte) (code int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	headers, _ := metadata.FromOutgoingContext(ctx)
	for name, values := range headers {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// get returns a page, which must have status 200.
func (g *gate) get(t *testing.T, path string) string {
	t.Helper()
	code, body, err := exchange(patiently(t), http.MethodGet, "http://"+g.HTTPAddr+path, nil)
	if err != nil || code != http.StatusOK {
		t.Fatalf("GET %s: status %d, error %v: %s", path, code, err, body)
	}
	return string(body)
}
