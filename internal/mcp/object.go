package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("it is not one JSON object")
	errSyntax    = errors.New("it is cut short, or not valid JSON in UTF-8")
)

// member is a key of an object, with its value as written, which ends at an offset.
type member struct {
	name  string
	value jsontext.Value
	end   int
}

// object is the top level of a JSON object. What is nested in it is for others to judge.
type object []member

// readObject returns, with an error, the members that came before it.
func readObject(text []byte) (object, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := d.ReadToken(); open.Kind() != '{' {
		return nil, errNotObject
	}
	var o object
	for d.PeekKind() == '"' {
		key, _ := d.ReadValue()
		name, named := stringOf(key)
		value, err := d.ReadValue()
		if err != nil || !named {
			return o, errSyntax
		}
		end := int(d.InputOffset())
		o = append(o, member{name, text[end-len(value) : end], end})
	}
	if _, err := d.ReadToken(); err != nil {
		return o, errSyntax
	}
	if len(bytes.TrimLeft(text[d.InputOffset():], " \t\r\n")) > 0 {
		return o, errNotObject
	}
	return o, nil
}

func stringOf(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil { // the text has been mended, and a server might mend it otherwise
		return "", false
	}
	return string(text), true
}

func (o object) find(name string) *member {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return &o[i]
	}
	return nil
}

func (o object) get(name string) jsontext.Value {
	if m := o.find(name); m != nil {
		return m.value
	}
	return nil
}

// unambiguous refuses a second key, or a variant, that some server would read as one of the names.
func (o object) unambiguous(names ...string) error {
	for _, name := range names {
		first := o.find(name)
		for i := range o {
			if &o[i] != first && resembles(o[i].name, name) {
				return fmt.Errorf("the key %q is repeated, or spelt in another way", name)
			}
		}
	}
	return nil
}

// resembles ignores what lenient servers do: case, spaces, dashes, underscores and all after a NUL.
func resembles(text, name string) bool {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.EqualFold(name, strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text))
}

// Lookup returns the value at a path of keys, or nil.
func Lookup(value jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		o, _ := readObject(value)
		value = o.get(name)
	}
	return value
}

// Text returns the string at a path of keys, or nothing.
func Text(value jsontext.Value, path ...string) string {
	text, _ := stringOf(Lookup(value, path...))
	return text
}

// Replace returns a copy of text with another value at a path of keys, if it has one there. Every other
// byte stays as it was.
func Replace(text []byte, value jsontext.Value, path ...string) []byte {
	if len(path) == 0 {
		return value
	}
	o, _ := readObject(text)
	m := o.find(path[0])
	if m == nil {
		return text
	}
	return slices.Concat(text[:m.end-len(m.value)], Replace(m.value, value, path[1:]...), text[m.end:])
}

// Elements returns the values in a JSON array.
func Elements(array jsontext.Value) ([]jsontext.Value, bool) {
	d := jsontext.NewDecoder(bytes.NewBuffer(array), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := d.ReadToken(); open.Kind() != '[' {
		return nil, false
	}
	var elements []jsontext.Value
	for d.PeekKind() != ']' {
		value, err := d.ReadValue()
		if err != nil {
			return nil, false
		}
		elements = append(elements, array[int(d.InputOffset())-len(value):d.InputOffset()])
	}
	return elements, true
}
