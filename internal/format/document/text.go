package document

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// AsUTF8 reads text that may have been saved as UTF-16. It leaves the byte-order mark of UTF-8 to the caller.
func AsUTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(2) // a reader that has failed will fail again
	if len(start) < 2 {
		return buffered
	}
	bigEndian := start[0] == 0xFE && start[1] == 0xFF || start[0] == 0 && start[1] != 0
	littleEndian := start[0] == 0xFF && start[1] == 0xFE || start[0] != 0 && start[1] == 0
	if !bigEndian && !littleEndian {
		return buffered
	}
	return unicode.UTF16(unicode.Endianness(littleEndian), unicode.UseBOM).NewDecoder().Reader(buffered)
}

// decodeText undoes byte-order marks, UTF-16, other systems' line ends and the marks of pasting.
func (f *File) decodeText() bool {
	text, _ := io.ReadAll(AsUTF8(bytes.NewReader(f.Data))) // the decoder replaces what it cannot read, and so never fails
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
