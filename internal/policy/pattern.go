package policy

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pattern is a name in which * matches any text and \* is a star. It holds the text between the stars.
type Pattern []string

// ParsePattern reads a name or a pattern.
func ParsePattern(text string) Pattern {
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

// Literal returns the one name that the pattern matches, if it has no star.
func (p Pattern) Literal() (string, bool) { return p[0], len(p) == 1 }

// MatchesAll reports whether the pattern is nothing but stars.
func (p Pattern) MatchesAll() bool { return len(p) > 1 && strings.Join(p, "") == "" }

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

// example returns a name that the pattern matches, and that only wider patterns match too.
func (p Pattern) example() string { return strings.Join(p, "\x00") }

func (p Pattern) String() string {
	pieces := make([]string, len(p))
	for i, piece := range p {
		pieces[i] = strings.ReplaceAll(piece, "*", `\*`)
	}
	return strings.Join(pieces, "*")
}

// loosened returns the pattern that matches loosened names.
func (p Pattern) loosened() Pattern {
	loose := make(Pattern, len(p))
	for i, piece := range p {
		loose[i] = fold(piece)
	}
	loose[0] = strings.TrimLeftFunc(loose[0], unicode.IsSpace)
	loose[len(p)-1] = strings.TrimRightFunc(loose[len(p)-1], unicode.IsSpace)
	return loose
}

// Loosen drops what a lenient server might ignore in a name: letter case and outer spaces.
func Loosen(name string) string { return fold(strings.TrimSpace(name)) }

// fold gives the same text for any two that are equal under Unicode simple folding.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			// The least of the orbit, which is ASCII for the Kelvin sign and the long s.
			for start, other := r, unicode.SimpleFold(r); other != start; other = unicode.SimpleFold(other) {
				r = min(r, other)
			}
		}
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, text)
}

// Literal writes a name so that no part of it is taken for a pattern.
func Literal(name string) string { return strings.ReplaceAll(name, "*", `\*`) }
