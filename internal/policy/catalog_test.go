package policy

import (
	"slices"
	"testing"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/document"
)

func TestAnAfterIsCheckedAgainstTheCatalog(t *testing.T) {
	has := func(name string) func(args.Path) bool {
		return func(path args.Path) bool { return path.String() == name }
	}
	_, problems := single(document.Parse("policy", []byte(`
default: allow
tools:
  send:
    deny_if:
      - after: {tool: read_fiel, within: 1h}
      - after: {tool: read_file, within: 1h, conditions: [{path: args.file, op: exists}]}
      - after: {tool: read_file, within: 1h, same: [args.path]}
      - after: {tool: read_file, within: 1h, same: [args.to]}
      - after: {tool: fetch, server: web, within: 1h}
`)), Catalog{"read_file": has("args.path"), "send": has("args.to")})
	var got []string
	for _, p := range problems {
		got = append(got, p.Message)
	}
	want := []string{
		`the server has no tool "read_fiel"; did you mean "read_file"?`,
		`the server's "read_file" has no argument args.file`,
		`the server's "send" has no argument args.path`,
		`the server's "read_file" has no argument args.to`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
