package risk

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	inName        = "the name has"
	inDescription = "the description has"
)

func categoryIn(sets map[Category]wordSet, word string) Category {
	for _, c := range slices.Backward(Categories) {
		if sets[c].has(word) {
			return c
		}
	}
	return ""
}

// categoryOf is for a word that stands where a verb would.
func categoryOf(word string) Category {
	return cmp.Or(categoryIn(vocab().Verbs, word), categoryIn(vocab().Ambiguous, word))
}

// fromName takes the first word that can only be a verb, or else one that may be a noun: in "list_runs"
// and "run_list", nothing is run.
func fromName(name words) (clues []clue) {
	v := vocab()
	plainVerb := func(word string) bool { // names use the bare verb, so "updates" is a noun
		return slices.ContainsFunc(Categories, func(c Category) bool { return v.Verbs[c][word] })
	}
	mayBeVerb := func(word string) bool {
		return slices.ContainsFunc(Categories, func(c Category) bool { return v.Ambiguous[c][word] })
	}
	at := slices.IndexFunc(name, plainVerb)
	for i := 0; at < 0 && i < len(name); i++ {
		if len(fromPairs(inName, name[i], objectOf(name, i))) > 0 {
			at = i // a verb with its object, as in "shop_place_order"
		}
	}
	if at < 0 {
		at = slices.IndexFunc(name, mayBeVerb)
	}
	for i, word := range name {
		joined := i > 0 && v.Joiners[name[i-1]] && name[i-1] != "/" && (plainVerb(word) || mayBeVerb(word) && i+1 < len(name))
		leads := i == 0 && mayBeVerb(word) && at > 1 && v.Joiners[name[at-1]] // as in "run_tests_and_get_logs"
		if i == at || leads || joined || v.Unmistakable[word] {
			object := objectOf(name, i)
			if len(object) == 0 {
				object = name[:i]
			}
			clues = append(clues, fromVerb(inName, word, object)...)
		}
	}
	return clues
}

// fromLeadingWord takes "drop_view" to drop something, unless it is described as reading.
func fromLeadingWord(name words, described []clue) []clue {
	if len(name) < 2 || onlyReads(described) || vocab().Nouns.find(name[1:]) == "" || categoryOf(name[0]).Rank() < Execute.Rank() {
		return nil
	}
	return fromVerb(inName, name[0], objectOf(name, 0))
}

func fromVerb(where, verb string, object words) []clue {
	clues := fromPairs(where, verb, object)
	if c := categoryOf(verb); c != "" && len(clues) == 0 {
		clues = append(clues, clue{c, where, verb})
	}
	return clues
}

// fromPairs looks at what a verb acts on: to create a refund is more than to create a label.
func fromPairs(where, verb string, object words) (clues []clue) {
	v := vocab()
	for _, p := range v.Pairs {
		if found := p.Objects.find(object); found != "" && p.Verbs.has(verb) && v.Passive.find(after(object, found)) == "" {
			clues = append(clues, clue{p.Category, where, verb + " … " + found})
		}
	}
	return clues
}

// objectOf returns the few words that a verb acts on.
func objectOf(text words, verb int) words {
	const length = 4
	return text[verb+1 : min(verb+1+length, len(text))].until(vocab().Stops)
}

// after returns the word that follows a phrase.
func after(text words, phrase string) words {
	last := wordsOf(phrase)
	i := slices.Index(text, last[len(last)-1]) + 1
	return text[i:min(i+1, len(text))]
}

var sentenceEnd = regexp.MustCompile(`[.!?:;]\**(?:\s|$)|\n|\s[-–—|]\s`)

func sentencesOf(description string) (sentences []words) {
	for _, text := range sentenceEnd.Split(description, -1) {
		// Prose has no camelCase, only the likes of "BrowserWorks".
		if sentence := wordsOf(strings.ToLower(text)); len(sentence) > 0 {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

func first(sentences []words) words {
	if len(sentences) == 0 {
		return nil
	}
	return sentences[0]
}

// fromDescription reads the verbs of the first sentence that starts with one.
func fromDescription(sentences []words, named []clue) []clue {
	tried := 4
	if len(named) > 0 {
		tried = 2 // later ones are mostly advice, which should not outweigh a name
	}
	for _, sentence := range sentences[:min(len(sentences), tried)] {
		start := slices.IndexFunc(sentence, func(word string) bool { return !vocab().Fillers[word] })
		if start >= 0 && !isAdvice(sentence[start:]) && len(fromVerb(inDescription, sentence[start], objectOf(sentence, start))) > 0 {
			return fromSentence(sentence[start:], named)
		}
	}
	return nil
}

// isAdvice spots the likes of "Run this tool first".
func isAdvice(sentence words) bool {
	return len(sentence) > 2 && sentence[1] == "this" && (sentence[2] == "tool" || sentence[2] == "first" || vocab().Stops[sentence[2]])
}

// fromSubject knows that in a browser, whatever is not looking is driving.
func fromSubject(name words, sentences []words, earlier []clue) []clue {
	if onlyReads(earlier) {
		return nil
	}
	if word := vocab().Browser.find(name); word != "" {
		return []clue{{Execute, inName, word}}
	}
	if word := vocab().Browser.find(first(sentences)); word != "" {
		return []clue{{Execute, inDescription, word}}
	}
	return nil
}

func fromSentence(sentence words, named []clue) (clues []clue) {
	v := vocab()
	opening := true
	for i, word := range sentence {
		opening = opening && (i == 0 || v.Joiners[word] || v.Joiners[sentence[i-1]] && categoryOf(word) != "")
		// Past the opening verbs, as in "Create, edit or close", only a sure one counts. What a tool reads
		// is often a list of such words.
		sure := v.Unmistakable.has(word) || categoryIn(v.Verbs, word) != "" && !onlyReads(clues)
		counts := i == 0 || v.Joiners[sentence[i-1]] && (opening || sure)
		switch object, vague := objectOf(sentence, i), v.Vague.has(word); {
		case !counts || vague && onlyReads(named):
		case vague && len(named) > 0:
			clues = append(clues, fromPairs(inDescription, word, object)...)
		default:
			clues = append(clues, fromVerb(inDescription, word, object)...)
		}
	}
	return clues
}
