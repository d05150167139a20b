package compat

import (
	"encoding/binary"
	"math"
	"strings"
)

// The kinds of part in a stored value. Numbers of all three kinds are little-endian doubles.
const (
	bytePart   = 'b'
	digestPart = 'd'
	numberPart = 'n'
	randomPart = 'r'
	timePart   = 't' // in microseconds, or 0 for none
	textPart   = '*' // whatever follows
)

var partSizes = map[rune]int{bytePart: 1, digestPart: 16, numberPart: 8, randomPart: 8, timePart: 8}

// layout says where a value has times and random numbers. It is written apart from the store's code,
// so that a change there cannot pass unseen.
func (v value) layout() string {
	switch {
	case strings.HasSuffix(v.Key, ":suspensions") && v.Field != "revision":
		return "btn" // a suspension's or a boost's version, since, duration
	case strings.HasSuffix(v.Key, ":approvals"):
		return "bbtrnrt" // version, state, expires, id, timeout, taken by, taken at
	case v.Type != "string":
		return ""
	case strings.Contains(v.Key, "}:request:"), strings.Contains(v.Key, "}:attempt:"):
		// A settled record has its costs at the end of the text.
		const countAt = 34
		receipts := 0
		if len(v.Bytes) > countAt {
			receipts = int(v.Bytes[countAt])
		}
		return "bbtrdb" + strings.Repeat("rtn", receipts) // version, state, expires, attempt, digest, count; epoch, at, cost
	default:
		// Concurrent and calendar counters too. A calendar's entries are dated one window before their period ends.
		return "brn" + strings.Repeat("tn", len(v.Bytes)/16) // a counter's version, epoch, total; at, amount
	}
}

type part struct {
	kind  rune
	bytes []byte
}

func (p part) number() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(p.bytes)) }

// parts cuts a value by its layout. What does not fit the layout is text.
func (v value) parts() (parts []part) {
	rest := v.Bytes
	for _, kind := range v.layout() {
		size := partSizes[kind]
		if size > len(rest) {
			break
		}
		parts, rest = append(parts, part{kind, rest[:size]}), rest[size:]
	}
	if len(rest) > 0 {
		parts = append(parts, part{textPart, rest})
	}
	return parts
}
