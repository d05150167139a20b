package risk

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/rawjson"
)

// This file reads what a tool declares for programs: its input schema and annotations.

const maxDepth, maxSteps = 3, 200

type parameter struct {
	name    string
	words   words
	about   string // its description
	kind    string // its JSON type
	format  string
	choices []string
	depth   int
}

func (p parameter) nested() bool { return p.depth > 0 }

// schemaReader gathers parameters. References could multiply its work, so that is bounded.
type schemaReader struct {
	root  jsontext.Value
	all   []parameter
	steps int
}

func parametersOf(schema jsontext.Value) []parameter {
	r := schemaReader{root: schema}
	r.read(schema, 0)
	return r.all
}

func (r *schemaReader) resolve(schema jsontext.Value) jsontext.Value {
	if pointer, local := strings.CutPrefix(rawjson.Text(schema, "$ref"), "#/"); local && r.steps < maxSteps {
		r.steps++
		return rawjson.Lookup(r.root, strings.Split(pointer, "/")...)
	}
	return schema
}

func (r *schemaReader) read(schema jsontext.Value, depth int) {
	if depth > maxDepth {
		return
	}
	schema = r.resolve(schema)
	var properties map[string]jsontext.Value
	_ = json.Unmarshal(rawjson.Lookup(schema, "properties"), &properties) // a malformed schema is no evidence
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property := r.resolve(properties[name])
		p := parameter{
			name: name, words: wordsOf(name), about: rawjson.Text(property, "description"),
			kind: rawjson.Text(property, "type"), format: rawjson.Text(property, "format"), depth: depth,
		}
		choices := slices.Collect(rawjson.Elements(rawjson.Lookup(property, "enum")))
		for _, choice := range append(choices, rawjson.Lookup(property, "const")) {
			if text := rawjson.Text(choice); text != "" {
				p.choices = append(p.choices, text)
			}
		}
		inner := len(r.all) + 1
		r.all = append(r.all, p)
		r.read(property, depth+1)
		if depth == 0 && len(properties) == 1 && p.kind == "object" { // a mere wrapper, as some SDKs make
			for i := range r.all[inner:] {
				r.all[inner+i].depth--
			}
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for branch := range rawjson.Elements(rawjson.Lookup(schema, keyword)) {
			r.read(branch, depth+1)
		}
	}
	if items := rawjson.Lookup(schema, "items"); items != nil {
		r.read(items, depth+1)
	}
}

func (p parameter) isFreeText() bool {
	return len(p.choices) == 0 && !slices.Contains([]string{"boolean", "integer", "number"}, p.kind)
}

func fromParameters(parameters []parameter, earlier []clue) (clues []clue) {
	v := vocab()
	for _, p := range parameters {
		name := strings.Join(p.words, "_")
		if c := categoryIn(v.Parameters, name); c != "" && !p.nested() && p.isFreeText() && (!v.Lookups[name] || len(earlier) == 0) {
			clues = append(clues, clue{c, "it takes", p.name})
		}
		// A tool with several modes is as severe as the worst. In one that reads, they are only filters.
		if v.Selectors[name] && !p.nested() {
			for _, choice := range p.choices {
				for _, c := range fromName(wordsOf(choice)) {
					if !onlyReads(earlier) || v.Unmistakable[c.word] {
						clues = append(clues, clue{c.category, "it has the " + name, choice})
					}
				}
			}
		}
	}
	return clues
}

// fromQueries tells a query in a language from words to search for.
func fromQueries(parameters []parameter, summary words) (clues []clue) {
	v := vocab()
	for _, p := range parameters {
		if p.nested() || !p.isFreeText() || len(p.words) == 0 || !v.Queries[p.words[len(p.words)-1]] {
			continue
		}
		if language := v.Languages.find(slices.Concat(p.words, first(sentencesOf(p.about)), summary)); language != "" {
			clues = append(clues, clue{Execute, "it takes " + language + " in", p.name})
		}
	}
	return clues
}

// fromAnnotations only ever raises a category. MCP's "destructive" includes overwriting and whatever code
// may do, so it adds nothing to a tool that is known to do one of those.
func fromAnnotations(annotations jsontext.Value, earlier []clue) (clues []clue) {
	const where = "it is annotated"
	if string(rawjson.Lookup(annotations, "readOnlyHint")) == "false" {
		clues = append(clues, clue{Write, where, "readOnlyHint: false"})
	}
	explained := slices.ContainsFunc(earlier, func(c clue) bool { return c.category == Execute || vocab().Overwriting.has(c.word) })
	if string(rawjson.Lookup(annotations, "destructiveHint")) == "true" && !explained {
		clues = append(clues, clue{Destructive, where, "destructiveHint: true"})
	}
	return clues
}
