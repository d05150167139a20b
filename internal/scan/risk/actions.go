package risk

import (
	"regexp"
	"slices"
	"strings"
)

// This file reads a whole description for what else a tool does, after the verb that it opens with.

// identifier is the name of a parameter or of another tool, whose verb is not this tool's.
var identifier = regexp.MustCompile("`[^`\n]*`|\\b\\w+_\\w+")

// action is a verb of which the tool is the subject, and the words that start with its object.
type action struct {
	verb string
	rest words
}

// actionsIn leaves out what a description denies, supposes, or tells the model to do.
func actionsIn(description string) (actions []action) {
	for _, sentence := range sentencesOf(identifier.ReplaceAllString(description, "identifier")) {
		actions = append(append(actions, activeIn(sentence)...), passiveIn(sentence)...)
	}
	return actions
}

func activeIn(sentence words) (actions []action) {
	v := vocab()
	leads, denied, advised := true, false, false
	for i, word := range sentence {
		switch {
		case v.Denials[word]:
			denied = true
		case v.Resumers[word]:
			leads, denied = true, false
		case v.Joiners[word], word == "before" && i > 0 && categoryOf(sentence[0]) != "" && strings.HasSuffix(sentence[0], "s"):
			leads = true
		case leads && (word == "identifier" || isAdvice(sentence[i:])), i == 0 && word == "to":
			leads, advised = false, true
		case leads && v.Fillers[word]:
		case v.Advice[word]:
			leads, advised = false, true
		default:
			// Advice is in the imperative, so "deletes" is still what the tool does.
			if leads && !denied && (!advised || strings.HasSuffix(word, "s")) && isVerbAt(sentence, i) {
				actions = append(actions, action{bareForm(word, "ing"), sentence[i+1:]})
			}
			leads = false
		}
	}
	return actions
}

// isVerbAt tells whether a word that starts a clause is a verb, or a noun as in "Lists drafts, updates and comments".
func isVerbAt(sentence words, i int) bool {
	v, word, previous := vocab(), sentence[i], ""
	if i > 0 {
		previous = sentence[i-1]
	}
	if i+1 == len(sentence) || v.Determiners[previous] && previous != "it" && previous != "this" {
		return false
	}
	next, category := sentence[i+1], categoryOf(word)
	hasObject, plain := !v.Joiners[next] && !v.Stops[next], categoryIn(v.Verbs, word) != ""
	switch {
	case strings.HasSuffix(word, "ing"):
		return i > 0 && v.Determiners[next]
	case v.Determiners[next], v.Resumers[previous], i == 0 && category == Read, hasObject && v.Unmistakable.has(word):
		return true
	case !hasObject || !strings.HasSuffix(word, "s"):
		return false
	case category == Destructive, plain && (i == 0 || v.Fillers[previous] || category.Rank() >= Execute.Rank()):
		return true
	default:
		return worst(fromPairs(inDescription, word, objectOf(sentence, i))) == Financial
	}
}

// passiveIn catches the likes of "Messages are deleted after reading". It takes only the gravest verbs, and
// none from a clause that says which things are meant.
func passiveIn(sentence words) (actions []action) {
	v, follows := vocab(), false
	for i, word := range sentence {
		switch verb := bareForm(word, "ed"); {
		case v.Denials[word], v.Advice[word], v.Qualifiers[word], word == "no":
			return actions
		case word == "is", word == "are", word == "be":
			follows = true
		case v.Fillers[word], v.Resumers[word]:
			follows = follows && word != "to"
		case follows && verb != word && categoryOf(verb).Rank() >= Destructive.Rank():
			actions = append(actions, action{verb, sentence[:i]}) // its subject is what is acted on
		default:
			follows = false
		}
	}
	return actions
}

// bareForm takes an ending off a verb, as from "wiring" or "dropped". Any other word stays as it is.
func bareForm(word, ending string) string {
	if stem, ok := strings.CutSuffix(word, ending); ok && stem != "" {
		for _, form := range []string{stem, stem + "e", stem[:len(stem)-1]} {
			if categoryOf(form) != "" {
				return form
			}
		}
	}
	return word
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
