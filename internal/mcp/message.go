// Package mcp is what every adapter shares: one parser that turns an MCP message into a Check, and one
// renderer that turns a denial into a reply.
package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxMessage bounds a message, in bytes. It is far above the limit on arguments, so that oversize ones
// get a denial that the model can read.
const MaxMessage = 64 << 20

// ErrTooLarge is for a message past MaxMessage.
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)

// Method is a JSON-RPC method.
type Method string

// The methods that are looked at. All others pass.
const (
	CallTool    Method = "tools/call"
	ListTools   Method = "tools/list"
	Initialize  Method = "initialize"
	Listen      Method = "subscriptions/listen"
	Initialized Method = "notifications/initialized"
	Cancelled   Method = "notifications/cancelled"
	Progress    Method = "notifications/progress"
)

// Message is a JSON-RPC message. Its values refer to Raw.
type Message struct {
	Raw    []byte
	ID     jsontext.Value // a string or a number; nil in a notification
	Method Method         // empty in a response
	Params jsontext.Value
	Result jsontext.Value

	Meta jsontext.Value // params._meta
	// Tool and Arguments are set in a call.
	Tool      string
	Arguments jsontext.Value
}

// IsRequest reports whether the message awaits a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Parse reads a message that every server would read the same way. With an error, the message holds
// the id if that could be found.
func Parse(text []byte) (*Message, error) {
	m := &Message{Raw: text}
	o, err := readObject(text)
	if id := o.get("id"); id.Kind() == '0' || id.Kind() == '"' && id.IsValid() {
		m.ID = id
	}
	if len(text) > MaxMessage {
		return m, ErrTooLarge
	}
	if err = cmp.Or(err, o.unambiguous("id", "method", "params", "result")); err != nil {
		return m, err
	}
	if m.Result = o.get("result"); o.find("method") == nil {
		if m.Result == nil && o.find("error") == nil {
			return m, errors.New("it has no method, result or error")
		}
		return m, nil
	}
	method, _ := stringOf(o.get("method"))
	if err = m.read(method, o.get("params")); err == nil && !utf8.Valid(text) && utf8.Valid(m.Arguments) { // the engine judges those
		err = errSyntax
	}
	return m, err
}

// ParseParts is Parse for a gateway that has taken the message apart.
func ParseParts(method string, params []byte) (*Message, error) {
	m := new(Message)
	return m, m.read(method, params)
}

func (m *Message) read(method string, params jsontext.Value) error {
	m.Method, m.Params = Method(method), params
	for _, guarded := range []Method{CallTool, ListTools} {
		if m.Method != guarded && resembles(method, string(guarded)) {
			return fmt.Errorf("the method must be spelt %s", guarded)
		}
	}
	if method == "" {
		return errors.New("the method is not a name")
	}
	o, err := readObject(params)
	if m.Meta = o.get("_meta"); m.Method != CallTool {
		return nil
	}
	if err != nil {
		return errors.New("params is not a JSON object")
	}
	if m.Tool, _ = stringOf(o.get("name")); m.Tool == "" {
		return errors.New("params.name is not a tool's name")
	}
	if arguments := o.get("arguments"); arguments.Kind() != 'n' {
		m.Arguments = arguments
	}
	return o.unambiguous("name", "arguments")
}

// Key is an id or a progress token, the same however a server spells it when it answers.
type Key string

// KeyOf returns the empty key for no value.
func KeyOf(value jsontext.Value) Key {
	if text, ok := stringOf(value); ok {
		return Key(`"` + text)
	}
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return Key(strconv.FormatFloat(number+0, 'g', -1, 64))
	}
	return Key(value)
}
