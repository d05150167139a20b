package document

import (
	"bytes"
	"strings"
)

const curlyQuotes = "“”„‘’"

// The parsers say what they met. These say what to do about the usual slips, or nothing.

func (f *File) jsonHint(at Position) string {
	if strings.ContainsRune(curlyQuotes+"'", f.charAt(at)) {
		return `; JSON takes only straight double quotes (")`
	}
	return ""
}

func (f *File) yamlHint(at Position, message string) string {
	switch {
	case f.charAt(at) == '\t' || strings.Contains(message, "tab character"):
		return "; indent with spaces, since YAML allows no tabs"
	case strings.Contains(message, "alias") || strings.Contains(message, "unknown anchor"):
		return `; if this is a name that starts with a star, quote it, as in "*"`
	case strings.Contains(message, "mapping values are not allowed"):
		return `; check the indentation, and quote text that holds ": "`
	default:
		return ""
	}
}

// charAt returns 0 for a place outside the text.
func (f *File) charAt(at Position) rune {
	number := 0
	for line := range bytes.Lines(f.text) {
		number++
		if number == at.Line {
			if chars := bytes.Runes(line); at.Column >= 1 && at.Column <= len(chars) {
				return chars[at.Column-1]
			}
			break
		}
	}
	return 0
}
