package decision_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/decision"
)

// dataFiles runs a subtest for each file that matches.
func dataFiles(t *testing.T, pattern string, run func(t *testing.T, text string)) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			run(t, string(data))
		})
	}
}

// cells gives the reasons that a cell stands for, with its condition in require and in deny_if.
var cells = map[rune][2]decision.Reason{
	'T': {"", decision.ReasonRule},
	'F': {decision.ReasonRule, ""},
	'?': {decision.ReasonInvalidArguments, decision.ReasonInvalidArguments},
	'S': {decision.ReasonRule, decision.ReasonRule}, // true of some elements
	'E': {"", ""},                                   // there are no elements
}

// A table starts with "PATH: OP VALUE; OP VALUE; ...". Each row has a cell for each of these, and
// then the arguments.
func TestConditions(t *testing.T) {
	dataFiles(t, "testdata/conditions/*.txt", func(t *testing.T, text string) {
		var columns []string
		var engines []*fixture
		for i, line := range strings.Split(text, "\n") {
			if line == "" || line[0] == '#' {
				continue
			}
			if path, tests, _ := strings.Cut(line, ": "); strings.HasPrefix(path, "args") {
				columns, engines = strings.Split(tests, "; "), nil
				for _, column := range columns {
					op, value, _ := strings.Cut(column, " ")
					rule := fmt.Sprintf(`[{"conditions": [{"path": %q, "op": %q, "value": %s}]}]`, path, op, value)
					engines = append(engines, newFixture(t, `{"default": "deny", "tools": {"require": {"require": `+rule+`}, "deny_if": {"deny_if": `+rule+`}}}`))
				}
				continue
			}
			row, args, _ := strings.Cut(line, " ")
			if len(row) != len(columns) || strings.Trim(row, "TF?SE") != "" {
				t.Fatalf("line %d: want %d cells", i+1, len(columns))
			}
			args = strings.ReplaceAll(args, "<FF>", "\xff")
			for column, cell := range row {
				for place, tool := range []string{"require", "deny_if"} {
					got, want := engines[column].check(decision.Request{Tool: tool, Grant: "g", Args: []byte(args)}), cells[cell][place]
					if got.Reason != want || got.Allowed() != (want == "") || got.Allowed() != (got.Message == "") {
						t.Errorf("line %d: %s in %s on %s: got %q (%s), want %q", i+1, columns[column], tool, args, got.Reason, got.Message, want)
					}
				}
			}
		}
	})
}
