package risk

import (
	"fmt"
	"slices"
)

// Signal is something that makes a tool worth a closer look, whatever its category.
type Signal string

const manyParameters = 10

func (a *Assessment) findSignals(name, description words, parameters []parameter) {
	add := func(signal Signal, evidence string) {
		a.Signals, a.Evidence = append(a.Signals, signal), append(a.Evidence, string(signal)+": "+evidence)
	}
	for _, signal := range []Signal{"bulk", "free_form_code", "file_path", "url", "credentials", "raw_html"} {
		if evidence := vocab().Signals[signal].find(name, description, parameters); evidence != "" {
			add(signal, evidence)
		}
	}
	if count := len(slices.DeleteFunc(parameters, parameter.nested)); count >= manyParameters {
		add("many_parameters", fmt.Sprintf("it takes %d", count))
	}
}

func (s signalWords) find(name, description words, parameters []parameter) string {
	if word := s.Name.find(name); word != "" {
		return fmt.Sprintf("%s %q", inName, word)
	}
	for _, p := range parameters {
		if p.isFreeText() && (s.Format[p.format] || s.Parameter.find(p.words) != "" && vocab().Innocent.find(p.words) == "") {
			return fmt.Sprintf("it takes %q", p.name)
		}
	}
	if word := s.Description.find(description); word != "" {
		return fmt.Sprintf("%s %q", inDescription, word)
	}
	return ""
}
