// Package schema validates a call's arguments against a JSON Schema.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/decimal"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

const location = "tollgate:///schema"

var english = message.NewPrinter(language.English)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	budget   *budget // only a schema with references needs one
}

// Compile reads a schema, which is draft 2020-12 unless it says otherwise. It never fetches anything.
func Compile(text []byte) (*Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if !hasUsableNumbers(doc) {
		return nil, errors.New("it holds a number that is too long")
	}
	s, compiler := new(Schema), jsonschema.NewCompiler()
	if bytes.Contains(text, []byte(`ref"`)) || bytes.Contains(text, []byte(`Ref"`)) {
		s.budget = new(budget)
	}
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(guardVocabulary(s.budget))
	if err = compiler.AddResource(location, doc); err == nil {
		s.compiled, err = compiler.Compile(location)
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %q; only references within the schema are followed", load.URL)
	} else if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, describe("#", invalid.Err)
	} else if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), location, ""))
	}
	return s, nil
}

// Validate returns an error for the model that sent the arguments.
func (s *Schema) Validate(doc *args.Doc) (err error) {
	text := doc.Root().Raw()
	value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text)) // Parse has checked it
	if !hasUsableNumbers(value) {
		return errors.New("a number is too long")
	}
	if s.budget != nil {
		defer s.budget.reserve(len(text))()
	}
	defer func() {
		if r := recover(); r != nil {
			if err, _ = r.(error); !errors.As(err, new(unanswerable)) {
				err = errors.New("they cannot be checked")
			}
		}
	}()
	return describe("args", s.compiled.Validate(value))
}

// hasUsableNumbers keeps the likes of 1e999999 from the library, which would spell them out.
func hasUsableNumbers(value any) bool {
	unusable := func(v any) bool { return !hasUsableNumbers(v) }
	switch value := value.(type) {
	case json.Number:
		_, err := decimal.Parse(string(value))
		return err == nil
	case []any:
		return !slices.ContainsFunc(value, unusable)
	case map[string]any:
		for _, member := range value {
			if unusable(member) {
				return false
			}
		}
	}
	return true
}

// describe words the first few faults, in a fixed order.
func describe(root string, err error) error {
	const collected, shown, length = 100, 3, 200
	top, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var faults []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 && len(faults) < collected {
			at := strings.Join(append([]string{root}, e.InstanceLocation...), ".")
			faults = append(faults, safetext.Clip(at, length)+": "+safetext.Clip(e.ErrorKind.LocalizedString(english), length))
		}
		for _, cause := range e.Causes {
			collect(cause)
		}
	}
	collect(top)
	slices.Sort(faults)
	faults = slices.Compact(faults)
	return errors.New(safetext.Text(strings.Join(faults[:min(len(faults), shown)], "; ")))
}

// Required returns the top-level arguments that must be given, and as something other than null.
func (s *Schema) Required() (paths []args.Path) {
	for _, name := range s.compiled.Required {
		if p := s.compiled.Properties[name]; p != nil && p.Types != nil && !slices.Contains(p.Types.ToStrings(), "null") {
			paths = append(paths, args.KeyPath(name))
		}
	}
	return paths
}
