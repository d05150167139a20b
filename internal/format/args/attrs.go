package args

import (
	"bytes"
	"slices"
)

// MaxAttrsSize is the limit on a caller's attributes, which are read as arguments are.
const MaxAttrsSize = 64 << 10

// Overlay returns a new object with the members of top, and those of d, which may be nil, whose keys top
// has in no letter case.
func (d *Doc) Overlay(top *Doc) *Doc {
	text := []byte("{")
	add := func(key, value Value) {
		text = append(separate(text, len(text)-1), key.Raw()...)
		text = append(append(text, ':'), value.Raw()...)
	}
	var keys [][]byte
	for key, value := range top.Root().Members() {
		keys = append(keys, key.Text())
		add(key, value)
	}
	if d != nil {
		for key, value := range d.Root().Members() {
			if name := key.Text(); !slices.ContainsFunc(keys, func(own []byte) bool { return bytes.EqualFold(own, name) }) {
				add(key, value)
			}
		}
	}
	merged, _ := Parse(append(text, '}')) // both have passed it, and share no key
	return merged
}

// Select returns the canonical JSON of the members whose keys are wanted, or nothing if there are none.
func (d *Doc) Select(wanted func(key []byte) bool) string {
	if d == nil {
		return ""
	}
	text := d.Root().streamObject(nil, nil, wanted)
	if len(text) == len("{}") {
		return ""
	}
	return string(text)
}
