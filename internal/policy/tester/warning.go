package tester

import (
	"slices"
	"strings"

	"github.com/tollgate/tollgate/internal/format/document"
)

// warning reads which counters a step expects to warn, as warningText writes them. It is empty if the step does not say.
func (r reader) warning(n *document.Node) string {
	if n == nil {
		return ""
	}
	var names []string
	for _, item := range r.Items(n) {
		names = append(names, r.Name(item))
	}
	if len(names) == 1 && strings.EqualFold(names[0], none) {
		return none
	}
	return warningText(names)
}

func warningText(counters []string) string {
	if len(counters) == 0 {
		return none
	}
	return strings.Join(slices.Sorted(slices.Values(counters)), ", ")
}
