package mcp

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/admission"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/format/rawjson"
)

// Code is a JSON-RPC error's code.
type Code int

// The codes. CodeDenied is outside the range that JSON-RPC and MCP reserve.
const (
	CodeInvalid            Code = -32600
	CodeNoMethod           Code = -32601
	CodeInvalidParams      Code = -32602
	CodeInternal           Code = -32603
	CodeHeaderMismatch     Code = -32020
	CodeMissingCapability  Code = -32021
	CodeUnsupportedVersion Code = -32022
	CodeDenied             Code = 403
)

// CodeOf returns the code of a response's error, or 0.
func CodeOf(response []byte) Code {
	code, _ := strconv.Atoi(string(rawjson.Lookup(response, "error", "code")))
	return Code(code)
}

type response struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  *toolResult    `json:"result,omitzero"`
	Error   *rpcError      `json:"error,omitzero"`
}

type rpcError struct {
	Code    Code     `json:"code"`
	Message string   `json:"message"`
	Data    *Details `json:"data,omitzero"`
}

type toolResult struct {
	Content []textContent `json:"content"`
	IsError bool          `json:"isError"`
	Type    string        `json:"resultType"`
	Meta    struct {
		Details Details `json:"tollgate/denial"`
	} `json:"_meta"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Details is the part of a denial that is for programs.
type Details struct {
	Reason     decision.Reason `json:"reason"`
	RetryAfter int64           `json:"retryAfterSeconds,omitzero"`
	ApprovalID string          `json:"approvalId,omitzero"`
}

// Denial is why a message is not passed on.
type Denial struct {
	Details
	Text      string // for the model
	Transient bool   // the call could not be checked, and so was not really decided

	unreadable bool
}

// DenialOf returns nil if the result allows the call.
func DenialOf(result *decision.Result) *Denial {
	if result.Allowed() {
		return nil
	}
	d := &Denial{Details: Details{Reason: result.Reason, ApprovalID: result.ApprovalID}, Text: cmp.Or(result.Message, "The call was refused.")}
	if d.Reason == decision.ReasonApprovalPending && d.ApprovalID != "" {
		d.Text += " The approval's id is " + d.ApprovalID + "."
	}
	d.Transient = result.Cause != nil || d.Reason == decision.ReasonStoreUnavailable
	if wait := result.RetryAfter; wait > 0 {
		d.RetryAfter = int64((wait + time.Second - 1) / time.Second)
		if advice := humanize.TryAgain(wait); !strings.HasSuffix(d.Text, advice) && !slices.ContainsFunc(result.Limits, hasNoPlace) { // a policy's own message
			d.Text += " " + advice
		}
	}
	return d
}

// hasNoPlace reports whether the wait is for a lease's end, well before which a call may finish.
func hasNoPlace(limit decision.Limit) bool { return limit.Concurrent && limit.Remaining() == 0 }

// Unreadable denies a message that could not be parsed, or that the budget had no room for.
func Unreadable(err error) *Denial {
	text := "The request was refused because " + err.Error() + "."
	if admission.Transient(err) {
		return &Denial{Details: Details{Reason: decision.ReasonStoreUnavailable}, Text: text + " Try again shortly.", Transient: true}
	}
	return &Denial{Details: Details{Reason: decision.ReasonInvalidArguments}, Text: text, unreadable: true}
}

// ReadableBy reports whether the denial can be a tool's result, which is the form that reaches the model.
// A call that asked to run as a task can be answered only with a task or an error.
func (d *Denial) ReadableBy(m *Message) bool { return d.answersCall(m) && !m.asTask }

func (d *Denial) answersCall(m *Message) bool {
	return !d.unreadable && m.Method == CallTool && m.ID != nil
}

// Reply renders the denial as a tool error where it can, and otherwise as a JSON-RPC error.
func (d *Denial) Reply(m *Message) []byte {
	if !d.ReadableBy(m) {
		return d.Error(m)
	}
	result := &toolResult{Content: []textContent{{"text", d.Text}}, IsError: true, Type: "complete"}
	result.Meta.Details = d.Details
	return Marshal(response{Version: "2.0", ID: m.ID, Result: result})
}

// Error renders the denial as a JSON-RPC error.
func (d *Denial) Error(m *Message) []byte {
	code := CodeDenied
	if d.unreadable {
		code = CodeInvalid
	}
	return Marshal(response{Version: "2.0", ID: m.ID, Error: &rpcError{code, d.Text, &d.Details}})
}

// Status is the HTTP status that goes with Reply.
func (d *Denial) Status(m *Message) int {
	if d.answersCall(m) {
		return http.StatusOK
	}
	return http.StatusForbidden
}

// Header returns the HTTP headers of a denial. None holds text from the agent.
func (d *Denial) Header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "X-Tollgate-Reason": {string(d.Reason)}}
	if d.RetryAfter > 0 {
		header.Set("Retry-After", strconv.FormatInt(d.RetryAfter, 10))
	}
	return header
}

// Failure renders a JSON-RPC error that is no denial.
func Failure(id jsontext.Value, code Code, text string) []byte {
	return Marshal(response{Version: "2.0", ID: id, Error: &rpcError{Code: code, Message: text}})
}

// Request renders a request or, with the id 0, a notification.
func Request[P any](id int, method Method, params P) []byte {
	return Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id,omitzero"`
		Method  Method `json:"method"`
		Params  P      `json:"params"`
	}{"2.0", id, method, params})
}

// Marshal is for values whose raw parts were parsed, and so cannot fail.
func Marshal[T any](value T) []byte {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return text
}
