package policy_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tollgate/tollgate/internal/policy"
)

var update = flag.Bool("update", false, "rewrite the wanted problems in testdata")

// Each archive holds a policy file, or a folder named policies, and last the problems that it has.
func TestProblems(t *testing.T) {
	paths, _ := filepath.Glob("testdata/problems/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := txtar.Write(archive, dir); err != nil {
				t.Fatal(err)
			}
			target, _, _ := strings.Cut(archive.Files[0].Name, "/")
			set, problems := policy.Load(filepath.Join(dir, target))
			if (set == nil) != (problems.Err() != nil) {
				t.Errorf("loaded = %v, with errors: %v", set != nil, problems.Err())
			}

			got := strings.ReplaceAll(problems.Error(), dir+"/", "") + "\n"
			want := &archive.Files[len(archive.Files)-1].Data
			if *update {
				*want = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got != string(*want) {
				t.Errorf("got:\n%s\nwant:\n%s", got, *want)
			}
		})
	}
}
