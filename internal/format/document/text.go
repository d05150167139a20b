package document

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// decodeText undoes byte-order marks, UTF-16, other systems' line ends and the marks of pasting.
func (f *File) decodeText() bool {
	text := f.Data
	if len(text) >= 2 {
		bigEndian := text[0] == 0xFE && text[1] == 0xFF || text[0] == 0 && text[1] != 0
		littleEndian := text[0] == 0xFF && text[1] == 0xFE || text[0] != 0 && text[1] == 0
		if bigEndian || littleEndian {
			// The decoder replaces what it cannot read, and so never fails.
			text, _ = unicode.UTF16(unicode.Endianness(littleEndian), unicode.UseBOM).NewDecoder().Bytes(text)
		}
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	f.text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if utf8.Valid(f.text) {
		f.text = plainLayout(unfenced(f.text))
		return true
	}
	offset := 0
	for r, size := utf8.DecodeRune(f.text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(f.text[offset:]) {
		offset += size
	}
	f.Errorf(newLocator(f.text).at(offset), "the file is not UTF-8 or UTF-16; save it as UTF-8")
	return false
}

// unfenced empties the lines of a Markdown fence around the whole text, so that positions stay true.
func unfenced(text []byte) []byte {
	const fence = "```"
	before, rest, _ := bytes.Cut(text, []byte(fence))
	body, closed := bytes.CutSuffix(bytes.TrimRight(rest, " \t\n"), []byte("\n"+fence))
	if !closed || len(bytes.TrimSpace(before)) > 0 {
		return text
	}
	_, body, _ = bytes.Cut(body, []byte("\n"))
	return bytes.Join([][]byte{before, body}, []byte("\n"))
}

const noBreakSpace = "\u00a0"

// layout is the start of a line up to its value: indentation, list dashes and a simple key.
var layout = regexp.MustCompile(`(?m)^[ \t\x{a0}]*(-[ \x{a0}]+)*(("[^"\n]*"|[\w$.*-]+):[ \x{a0}]+)?`)

// plainLayout undoes the no-break spaces that web pages lay text out with. Those in values stay.
func plainLayout(text []byte) []byte {
	if !bytes.Contains(text, []byte(noBreakSpace)) {
		return text
	}
	plain := func(part []byte) []byte { return bytes.ReplaceAll(part, []byte(noBreakSpace), []byte(" ")) }
	return layout.ReplaceAllFunc(text, func(start []byte) []byte {
		open, end := bytes.IndexByte(start, '"'), bytes.LastIndexByte(start, '"')
		if open < 0 {
			return plain(start)
		}
		return bytes.Join([][]byte{plain(start[:open]), start[open:end], plain(start[end:])}, nil)
	})
}
