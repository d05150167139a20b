// Package glob matches the names of tools, grants and servers against patterns.
package glob

import "strings"

// Pattern is a name in which * matches any text and \* is a star. It holds the text between the stars.
type Pattern []string

// Parse reads a name or a pattern.
func Parse(text string) Pattern {
	var p Pattern
	literal := ""
	for piece := range strings.SplitSeq(text, "*") {
		if literal != "" {
			p[len(p)-1] = literal + piece
		} else {
			p = append(p, piece)
		}
		literal = ""
		if strings.HasSuffix(piece, `\`) {
			literal = strings.TrimSuffix(p[len(p)-1], `\`) + "*"
		}
	}
	return p
}

// Matches reports whether the whole name matches.
func (p Pattern) Matches(name string) bool {
	rest, ok := strings.CutPrefix(name, p[0])
	if !ok || len(p) == 1 {
		return ok && rest == ""
	}
	for _, piece := range p[1 : len(p)-1] {
		if _, rest, ok = strings.Cut(rest, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, p[len(p)-1])
}
