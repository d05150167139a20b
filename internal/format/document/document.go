// Package document reads JSON and YAML, as people save them, into one tree that knows its positions,
// and collects what is wrong with a file so that all of it is reported at once.
package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// MaxSize bounds a file, also after its YAML aliases are expanded.
const MaxSize = 16 << 20

const maxDepth = 200

// Kind is the type of a node.
type Kind uint8

// The kinds. Empty is a YAML key with nothing after it, which is often a file cut short.
const (
	Null Kind = iota
	Empty
	Bool
	Number
	String
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"null", "nothing", "true or false", "a number", "text", "a list", "a map"}[k]
}

// Position is a place in a file, counted in characters from 1. The zero value is the whole file.
type Position struct{ Line, Column int }

// Node is a value. YAML aliases share their nodes.
type Node struct {
	Position
	Kind   Kind
	Text   string  // of a Bool, Number or String
	Items  []*Node // of a List
	Fields []Field // of a Map, in order and with distinct keys
}

// Field is a map's key and its value.
type Field struct{ Key, Value *Node }

// File is a parsed file and the problems found in it so far.
type File struct {
	Path string
	Data []byte // as it was saved
	Root *Node  // nil if the syntax is broken
	// Advice replaces the suggestion for some unknown keys.
	Advice map[string]string

	text     []byte // as UTF-8
	problems []Problem
	counts   map[Severity]int
}

// Read reads and parses a file. A file that cannot be read has that as its problem.
func Read(path string) *File {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, MaxSize+1))
	}
	if err == nil {
		return Parse(path, data)
	}
	f := &File{Path: path}
	f.Errorf(Position{}, "cannot read the file: %v", cmp.Or(errors.Unwrap(err), err)) // without its path
	return f
}

// Parse parses JSON or YAML, telling them apart by content.
func Parse(path string, data []byte) *File {
	f := &File{Path: path, Data: data}
	if len(data) > MaxSize {
		f.Errorf(Position{}, "the file is larger than the limit of %d MiB", MaxSize>>20)
		return f
	}
	if !f.decodeText() {
		return f
	}
	start := firstByte(f.text)
	likeJSON := start == '{' || start == '[' || start == '/'
	if likeJSON {
		f.Root = f.parseJSON()
	}
	onlyJSON := likeJSON && (start == '/' || strings.EqualFold(filepath.Ext(path), ".json"))
	if f.Root == nil && !onlyJSON {
		f.problems, f.counts = nil, nil // YAML's flow style starts like JSON
		f.Root = f.parseYAML()
	}
	if len(f.problems) == 0 && (f.Root == nil || f.Root.Kind == Empty) {
		f.Root = nil
		f.Errorf(Position{1, 1}, "the file is empty")
	}
	return f
}

// firstByte skips spaces and the # comments that both syntaxes may have. It returns 0 if nothing else follows.
func firstByte(text []byte) byte {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return line[0]
		}
	}
	return 0
}

// locator turns rising byte offsets into positions, in one pass over the text.
type locator struct {
	text   []byte
	offset int
	Position
}

func newLocator(text []byte) *locator { return &locator{text: text, Position: Position{1, 1}} }

func (l *locator) at(offset int) Position {
	for ; l.offset < min(offset, len(l.text)); l.offset++ {
		if c := l.text[l.offset]; c == '\n' {
			l.Line, l.Column = l.Line+1, 1
		} else if utf8.RuneStart(c) {
			l.Column++
		}
	}
	return l.Position
}

// distinct reports repeated keys and keeps the first of each.
func (f *File) distinct(fields []Field) []Field {
	seen := make(map[string]Position, len(fields))
	kept := fields[:0]
	for _, field := range fields {
		if first, repeated := seen[field.Key.Text]; repeated {
			f.Errorf(field.Key.Position, "duplicate key %s; the first is on line %d", Quote(field.Key.Text), first.Line)
			continue
		}
		seen[field.Key.Text] = field.Key.Position
		kept = append(kept, field)
	}
	return kept
}

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)
