package tester_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tollgate/tollgate/decision"
	"github.com/tollgate/tollgate/internal/policy"
	"github.com/tollgate/tollgate/internal/policy/tester"
)

const examples = "../../../examples"

func TestEveryExampleIsTestedAndPasses(t *testing.T) {
	report := tester.Run(t.Context(), examples)
	if !report.OK {
		t.Errorf("the examples fail:\n%s", report.Text())
	}
	for _, path := range examplePolicies(t) {
		if !slices.ContainsFunc(report.Files, func(f tester.FileResult) bool { return f.Policy == path }) {
			t.Errorf("%s has no tests", path)
		}
	}
}

func TestExamplesHaveNoWarnings(t *testing.T) {
	for _, path := range examplePolicies(t) {
		policies, err := decision.LoadPolicies(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, warning := range policies.Warnings() {
			t.Error(warning)
		}
	}
}

func examplePolicies(t *testing.T) []string {
	t.Helper()
	entries, err := os.ReadDir(examples)
	if err != nil {
		t.Fatal(err)
	}
	paths := append(policy.Files(examples), policy.Files(filepath.Join(examples, "proxy"))...)
	for _, entry := range entries {
		dir := filepath.Join(examples, entry.Name())
		if _, err := os.Stat(filepath.Join(dir, "grants.yaml")); err == nil {
			paths = append(paths, dir)
		}
	}
	return paths
}
