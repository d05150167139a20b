package risk

import (
	"regexp"
	"slices"
	"strings"
)

// This file reads a whole description for what else a tool does, after the verb that it opens with.

// identifier is the name of a parameter or of another tool, whose verb is not this tool's.
var identifier = regexp.MustCompile("`[^`\n]*`|\\b\\w+_\\w+")

// action is a verb of which the tool is the subject, and the words after it.
type action struct {
	verb string
	rest words
}

// actionsIn leaves out what a description denies, supposes, or tells the model to do.
func actionsIn(description string) (actions []action) {
	v := vocab()
	for _, sentence := range sentencesOf(identifier.ReplaceAllString(description, "identifier")) {
		leads, denied, advised := true, false, false
		for i, word := range sentence {
			switch {
			case v.Denials[word]:
				denied = true
			case v.Resumers[word]:
				leads, denied = true, false
			case v.Joiners[word]:
				leads = true
			case leads && (word == "identifier" || isAdvice(sentence[i:])), i == 0 && word == "to":
				leads, advised = false, true
			case leads && v.Fillers[word]:
			case v.Advice[word]:
				leads, advised = false, true
			default:
				// Advice is in the imperative, so "deletes" is still what the tool does.
				if leads && !denied && (!advised || strings.HasSuffix(word, "s")) {
					if verb := verbAt(sentence, i); verb != "" {
						actions = append(actions, action{verb, sentence[i+1:]})
					}
				}
				leads = false
			}
		}
	}
	return actions
}

// verbAt returns the word that starts a clause, unless it is more likely a noun, as in "Lists drafts, updates
// and comments".
func verbAt(sentence words, i int) string {
	v, word, previous := vocab(), sentence[i], ""
	if i > 0 {
		previous = sentence[i-1]
	}
	if i+1 == len(sentence) || v.Determiners[previous] && previous != "it" && previous != "this" {
		return ""
	}
	next := sentence[i+1]
	if stem, ok := strings.CutSuffix(word, "ing"); ok && i > 0 && v.Determiners[next] {
		forms := []string{word, stem, stem + "e", stem[:max(len(stem)-1, 0)]}
		return forms[max(slices.IndexFunc(forms, func(form string) bool { return categoryOf(form) != "" }), 0)]
	}
	thirdPerson := strings.HasSuffix(word, "s")
	plain := categoryIn(v.Verbs, word) != "" && !v.Joiners[next] && !v.Stops[next]
	opens := i == 0 || v.Fillers[previous]
	if v.Determiners[next] || v.Resumers[previous] || plain && (thirdPerson && opens || v.Unmistakable.has(word)) ||
		thirdPerson && slices.ContainsFunc(fromPairs("", word, objectOf(sentence, i)), func(c clue) bool { return c.category == Financial }) ||
		i == 0 && categoryOf(word) == Read {
		return word
	}
	return ""
}

// fromActions returns the actions that are more severe than all else that is known.
func fromActions(actions []action, earlier []clue) (clues []clue) {
	for _, a := range actions {
		object := objectOf(a.rest, -1)
		found := fromVerb(inDescription, a.verb, object)
		if vocab().Vague.has(a.verb) {
			found = fromPairs(inDescription, a.verb, object)
		}
		for _, c := range found {
			if c.category.Rank() > worst(earlier).Rank() && !slices.Contains(clues, c) {
				clues = append(clues, c)
			}
		}
	}
	return clues
}
