package args

import (
	"errors"
	"strings"
)

// ResultPath leads into a tool's result, as a Path does into its arguments: result.structuredContent.cost.
type ResultPath Path

// ParseResultPath reads a path to one value.
func ParseResultPath(text string) (ResultPath, error) {
	rest, ok := strings.CutPrefix(text, "result")
	path, err := ParsePath("args" + rest)
	if !ok || err != nil || path.HasWildcard() {
		return nil, errors.New("write the like of result.structuredContent.cost, which leads to one value")
	}
	return ResultPath(path), nil
}

// String is the same for all spellings of a path.
func (p ResultPath) String() string { return "result" + strings.TrimPrefix(Path(p).String(), "args") }
