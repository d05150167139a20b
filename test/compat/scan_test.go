package compat

import (
	"os"
	"strings"
	"testing"
)

func TestScanRecord(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		tools := string(must(os.ReadFile(r.path("tools.json")))(t))
		scan := func(tools string, flags ...string) ([]byte, error) {
			cmd := built.Command(t.Context(), nil, append([]string{"scan", "--from", "-"}, flags...)...)
			cmd.Stdin = strings.NewReader(tools)
			return cmd.CombinedOutput()
		}

		today := must(scan(tools, "--json"))(t)
		if released := r.fixture(t, "scan.json", today); !(names{}).match(parse(t, released), parse(t, today)) {
			t.Errorf("the record was\n%s\nand is now\n%s", released, today)
		}
		if output, err := scan(tools, "--against", r.path("scan.json")); err != nil {
			t.Errorf("the same tools differ from their record: %v\n%s", err, output)
		}
		for _, edit := range []struct{ old, new, tool string }{
			{"list_notes", "list_books", "list_notes"},
			{"for good", "for ever", "delete_note"},
			{`"maxLength": 200`, `"maxLength": 300`, "create_note"},
		} {
			output, err := scan(strings.Replace(tools, edit.old, edit.new, 1), "--against", r.path("scan.json"))
			if err == nil || !strings.Contains(string(output), edit.tool) {
				t.Errorf("the change to %s went unseen:\n%s", edit.tool, output)
			}
		}
	})
}
