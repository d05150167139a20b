package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// unanswerable ends a validation by a panic. An ordinary fault could be undone by an enclosing "not" or "anyOf".
type unanswerable string

func (d unanswerable) Error() string { return string(d) }

// budget bounds the steps of a validation, which references can make exponential. The library gives an
// extension no state for one call, so such validations take turns.
type budget struct {
	mu    sync.Mutex
	steps int
}

func (b *budget) reserve(size int) (done func()) {
	b.mu.Lock()
	b.steps = 20_000 + 4*size
	return b.mu.Unlock
}

// guard runs with every subschema.
type guard struct {
	properties []string // sorted
	budget     *budget
}

func guardVocabulary(b *budget) *jsonschema.Vocabulary {
	return &jsonschema.Vocabulary{URL: location + "/guard", Compile: func(_ *jsonschema.CompilerContext, object map[string]any) (jsonschema.SchemaExt, error) {
		properties, _ := object["properties"].(map[string]any)
		return guard{slices.Sorted(maps.Keys(properties)), b}, nil
	}}
}

func (g guard) Validate(_ *jsonschema.ValidatorContext, value any) {
	if g.budget != nil {
		if g.budget.steps--; g.budget.steps < 0 {
			panic(unanswerable("they are too intricate to check"))
		}
	}
	// A server that ignores case would read such a key as the property, unchecked.
	object, _ := value.(map[string]any)
	for key := range object {
		if _, exact := slices.BinarySearch(g.properties, key); exact {
			continue
		}
		if i := slices.IndexFunc(g.properties, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
			panic(unanswerable(fmt.Sprintf("%q must be spelt in exactly that letter case", g.properties[i])))
		}
	}
}
