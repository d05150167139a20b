package risk

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v4"
)

//go:embed vocabulary.yaml
var vocabularyText []byte

// vocabulary is explained in its file.
type vocabulary struct {
	Verbs        map[Category]wordSet
	Ambiguous    map[Category]wordSet
	Unmistakable wordSet
	Nouns        wordSet
	Vague        wordSet
	Overwriting  wordSet
	Pairs        []pair
	Passive      wordSet
	Browser      wordSet
	Selectors    wordSet
	Parameters   map[Category]wordSet
	Lookups      wordSet
	Queries      wordSet
	Languages    wordSet
	Fillers      wordSet
	Joiners      wordSet
	Stops        wordSet
	Determiners  wordSet
	Resumers     wordSet
	Denials      wordSet
	Qualifiers   wordSet
	Advice       wordSet
	Secrets      wordSet
	AboutSecrets wordSet `yaml:"about_secrets"`
	Means        wordSet
	Innocent     wordSet
	Signals      map[Signal]signalWords
}

type pair struct {
	Category       Category
	Verbs, Objects wordSet
}

type signalWords struct{ Name, Description, Parameter, Format wordSet }

var vocab = sync.OnceValue(func() (v vocabulary) {
	if err := yaml.Load(vocabularyText, &v, yaml.WithKnownFields()); err != nil {
		panic(fmt.Errorf("vocabulary.yaml: %w", err))
	}
	return v
})

// wordSet holds words, and phrases with underscores between their words.
type wordSet map[string]bool

func (s *wordSet) UnmarshalText(text []byte) error {
	*s = wordSet{}
	for word := range strings.FieldsSeq(string(text)) {
		(*s)[word] = true
	}
	return nil
}

// has also knows a word with a final "s": a plural, or a verb's third person.
func (s wordSet) has(word string) bool {
	stem, ok := strings.CutSuffix(word, "s")
	if !ok || s[word] {
		return s[word]
	}
	return s[stem] || s[strings.TrimSuffix(stem, "e")] || strings.HasSuffix(stem, "ie") && s[strings.TrimSuffix(stem, "ie")+"y"]
}

// find returns the first word or phrase of up to three that is in the set.
func (s wordSet) find(text words) string {
	for i := range text {
		for end := i + 1; end <= min(i+3, len(text)); end++ {
			if s.has(strings.Join(text[i:end], "_")) {
				return strings.Join(text[i:end], " ")
			}
		}
	}
	return ""
}

// words is text in lower case, split at punctuation and in camelCase. Commas and slashes are words too.
type words []string

func wordsOf(text string) (all words) {
	var word []rune
	end := func() {
		if len(word) > 0 {
			all, word = append(all, strings.ToLower(string(word))), word[:0]
		}
	}
	runes := []rune(text)
	for i, r := range runes {
		switch {
		case r == ',' || r == '/':
			end()
			all = append(all, string(r))
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			end()
		case unicode.IsUpper(r) && i > 0 && (!unicode.IsUpper(runes[i-1]) || startsWord(runes[i+1:])):
			end()
			fallthrough
		default:
			word = append(word, r)
		}
	}
	end()
	return all
}

// startsWord tells the "Q" of "SQLQuery" from the "L" of "URLs".
func startsWord(rest []rune) bool {
	return len(rest) > 1 && unicode.IsLower(rest[0]) && unicode.IsLower(rest[1])
}

// until returns the words before the first that is in a set.
func (w words) until(stops wordSet) words {
	if i := slices.IndexFunc(w, func(word string) bool { return stops[word] }); i >= 0 {
		return w[:i]
	}
	return w
}
