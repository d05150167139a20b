package document

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tollgate/tollgate/internal/format/safetext"
)

// maxProblems bounds the errors, and apart from them the warnings, kept for one file.
const maxProblems = 500

// Severity says whether a problem stops a file from loading.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is a mistake, or something legal but probably wrong.
type Problem struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line,omitzero"`
	Column   int      `json:"column,omitzero"`
	Message  string   `json:"message"`
	// Excerpt is the offending line with a marker under it.
	Excerpt string `json:"-"`
}

// Headline is the problem on one line.
func (p Problem) Headline() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(p.Column, 1))
	}
	return safetext.Text(fmt.Sprintf("%s: %s: %s", place, p.Severity, p.Message))
}

// Problems is an error that lists problems with their excerpts.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps {
		lines = append(lines, p.Headline()+p.Excerpt)
	}
	return strings.Join(lines, "\n")
}

// Only returns the problems of one severity.
func (ps Problems) Only(severity Severity) Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Severity != severity })
}

// Err returns the errors among the problems, or nil.
func (ps Problems) Err() error {
	if errs := ps.Only(Error); len(errs) > 0 {
		return errs
	}
	return nil
}

// Errorf records a mistake.
func (f *File) Errorf(at Position, format string, args ...any) {
	f.record(Error, at, format, args...)
}

// Warnf records something that is legal but probably wrong.
func (f *File) Warnf(at Position, format string, args ...any) {
	f.record(Warning, at, format, args...)
}

func (f *File) record(severity Severity, at Position, format string, args ...any) {
	if f.counts == nil {
		f.counts = map[Severity]int{}
	}
	if f.counts[severity] >= maxProblems {
		f.counts[severity]++
		return
	}
	// An alias or a pattern can lead to one place many times.
	if p := (Problem{severity, f.Path, at.Line, at.Column, fmt.Sprintf(format, args...), ""}); !slices.Contains(f.problems, p) {
		f.problems = append(f.problems, p)
		f.counts[severity]++
	}
}

// Failed reports whether the file has a mistake.
func (f *File) Failed() bool { return f.counts[Error] > 0 }

// Problems returns what was recorded, in the file's order and once each.
func (f *File) Problems() Problems {
	problems := slices.Clone(f.problems)
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})

	number, rest := 0, problems
	for line := range bytes.Lines(f.text) {
		number++
		var chars []rune
		for ; len(rest) > 0 && rest[0].Line <= number; rest = rest[1:] {
			if rest[0].Line == number {
				if chars == nil {
					chars = bytes.Runes(bytes.TrimRight(line, "\n"))
				}
				rest[0].Excerpt = excerpt(chars, number, rest[0].Column)
			}
		}
	}
	for _, severity := range []Severity{Error, Warning} {
		if more := f.counts[severity] - maxProblems; more > 0 {
			problems = append(problems, Problem{Severity: severity, File: f.Path, Message: fmt.Sprintf("and %d more", more)})
		}
	}
	return problems
}

func excerpt(line []rune, number, column int) string {
	const reach = 60
	at := min(max(column-1, 0), len(line))
	show := func(chars []rune) string { return safetext.Text(strings.ReplaceAll(string(chars), "\t", " ")) }
	before, after := show(line[max(at-reach, 0):at]), show(line[at:min(at+reach, len(line))])
	return fmt.Sprintf("\n%5d | %s%s\n      | %s^", number, before, after, strings.Repeat(" ", len([]rune(before))))
}

// Quote quotes a file's own text for a message.
func Quote(text string) string { return strconv.Quote(safetext.Clip(text, 80)) }

// Suggest ends a message about an unknown word: with the nearest choice, or else with all of them.
func Suggest[T ~string](word string, choices []T) string {
	if nearest, ok := Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "expected one of: " + strings.Join(names, ", ")
}

// Nearest returns the choice that the word is probably a slip for.
func Nearest[T ~string](word string, choices []T) (nearest T, ok bool) {
	word = strings.ToLower(safetext.Clip(word, 80))
	best := min(len(word)/3+1, 3) + 1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(safetext.Clip(string(choice), 80))); distance < best {
			nearest, best, ok = choice, distance, true
		}
	}
	return nearest, ok
}
