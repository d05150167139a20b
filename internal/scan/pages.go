package scan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/format/rawjson"
)

const (
	maxPages = 10_000
	// maxListSize keeps a record small enough to be read back.
	maxListSize = 8 << 20
)

// List is the tools on all of a server's pages, as it wrote them.
type List struct {
	Tools []jsontext.Value
	// Doubt says why some may be missing.
	Doubt string
}

// ReadPages follows the cursors of tools/list. The first page has a nil cursor.
func ReadPages(page func(cursor jsontext.Value) (result jsontext.Value, _ error)) (List, error) {
	var (
		list   List
		cursor jsontext.Value
		size   int
	)
	followed, listed := map[string]bool{}, map[string]bool{}
	for range maxPages {
		result, err := page(cursor)
		if err != nil && string(cursor) == `""` { // a cursor like any other, says the spec, but some servers mean the end
			list.Doubt = "the server gave an empty cursor, and then no page for it"
			return list, nil
		} else if err != nil {
			return List{}, err
		}
		size += len(result)
		if size > maxListSize {
			return List{}, fmt.Errorf("the MCP server's list of tools is larger than the limit of %d MiB", maxListSize>>20)
		}
		tools := rawjson.Lookup(result, "tools")
		if tools.Kind() != '[' {
			return List{}, malformed(errNoList)
		}
		for tool := range rawjson.Elements(tools) {
			if !listed[string(tool)] { // a page may come twice
				listed[string(tool)] = true
				list.Tools = append(list.Tools, slices.Clone(tool))
			}
		}
		switch cursor = nextCursor(result); {
		case cursor == nil:
			return list, nil
		case cursor.Kind() != '"':
			return List{}, malformed(errors.New("its nextCursor is no string"))
		case followed[string(cursor)]:
			list.Doubt = "the server repeats a cursor"
			return list, nil
		}
		followed[string(cursor)] = true
	}
	list.Doubt = "the server's list has not ended after " + humanize.Count(maxPages, "page")
	return list, nil
}

func nextCursor(result jsontext.Value) jsontext.Value {
	if cursor := rawjson.Lookup(result, "nextCursor"); cursor.Kind() != 'n' {
		return cursor
	}
	return nil
}

func malformed(cause error) error { return fmt.Errorf("the MCP server's list is malformed: %w", cause) }
