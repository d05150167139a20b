package risk

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestAssess(t *testing.T) {
	text, err := os.ReadFile("testdata/tools.txt")
	cases := regexp.MustCompile(`(?m)^(\w+) +(\S+) +(.+)$`).FindAllStringSubmatch(string(text), -1)
	if len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, c := range cases {
		tool := Tool{Name: c[3]}
		if strings.HasPrefix(c[3], "{") {
			if err := json.Unmarshal([]byte(c[3]), &tool); err != nil {
				t.Fatal(err)
			}
		}
		got := Assess(tool)
		signals := cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(got.Signals), "[]"), " ", ","), "-")
		if string(got.Category) != c[1] || signals != c[2] || !strings.HasPrefix(got.Evidence[0], c[1]) {
			t.Errorf("%s: got %+v", c[0], got)
		}
	}
}

func TestNoVerbHasTwoCategories(t *testing.T) {
	seen := map[string]Category{}
	for _, sets := range []map[Category]wordSet{vocab().Verbs, vocab().Ambiguous} {
		for category, set := range sets {
			for word := range set {
				if other, repeated := seen[word]; repeated || category.Rank() < 0 {
					t.Errorf("%q is under %s and %s", word, category, other)
				}
				seen[word] = category
			}
		}
	}
}

func FuzzAssess(f *testing.F) {
	f.Add("createPaymentLink", "This tool, or / and creates a new job.", `{"properties":{"op":{"enum":["or"]}}}`)
	f.Fuzz(func(t *testing.T, name, description, schema string) {
		bare := Tool{Name: name, Description: description, InputSchema: []byte(schema)}
		annotated := bare
		annotated.Annotations = []byte(`{"readOnlyHint":true,"destructiveHint":true}`)
		if before, after := Assess(bare).Category, Assess(annotated).Category; after.Rank() < before.Rank() {
			t.Errorf("annotations lowered %s to %s", before, after)
		}
	})
}

func TestAnActionCountsAtTheEndOfALongDescription(t *testing.T) {
	description := strings.Repeat("Returns the mail. ", 1000) + "Then erases the mailbox."
	if got := Assess(Tool{Name: "get_mail", Description: description}); got.Category != Destructive {
		t.Errorf("got %+v", got)
	}
}
