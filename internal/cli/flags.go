package cli

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/internal/format/document"
	"github.com/tollgate/tollgate/internal/server/console/access"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	choices []T
}

func choiceVar[T ~string](flags *pflag.FlagSet, value *T, name, usage string, choices ...T) {
	flags.Var(choice[T]{value, choices}, name, usage)
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string {
	words := make([]string, len(c.choices))
	for i, word := range c.choices {
		words[i] = string(word)
	}
	return strings.Join(words, "|")
}

func (c choice[T]) Set(text string) error {
	word := T(strings.ToLower(text))
	if !slices.Contains(c.choices, word) {
		return errors.New(document.Suggest(text, c.choices))
	}
	*c.value = word
	return nil
}

// positive is a duration flag above zero.
type positive time.Duration

func positiveVar(flags *pflag.FlagSet, value *time.Duration, name string, initial time.Duration, usage string) {
	*value = initial
	flags.Var((*positive)(value), name, usage)
}

func (p *positive) String() string { return time.Duration(*p).String() }
func (*positive) Type() string     { return "duration" }

func (p *positive) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("expected a time above zero, such as 150ms or 2m")
	}
	*p = positive(d)
	return nil
}

// age is a flag for a stretch of the past, written as in a policy.
type age time.Duration

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (*age) Type() string { return "duration" }

func (a *age) Set(text string) error {
	d, err := document.ParseDuration(text)
	if err == nil && d <= 0 {
		err = errors.New("expected a time above zero, such as 10m or 1d")
	}
	*a = age(d)
	return err
}

// ceiling is a count flag that 0 lifts. It is then negative, since zero asks the engine for its default.
type ceiling int

func (c *ceiling) String() string { return strconv.Itoa(max(int(*c), 0)) }
func (*ceiling) Type() string     { return "int" }

func (c *ceiling) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return errors.New("expected a whole number such as 100000, or 0 for no cap")
	}
	*c = ceiling(cmp.Or(n, -1))
	return nil
}

// byteSize is a flag for an amount of storage.
type byteSize int64

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }
func (*byteSize) Type() string     { return "size" }

func (b *byteSize) Set(text string) error {
	// The library drops commas, and would read 1,5MiB as 15.
	n, err := humanize.ParseBytes(text)
	if err != nil || n < humanize.KiByte || n > humanize.TiByte || strings.Contains(text, ",") {
		return errors.New("expected a size from 1KiB to 1TiB, such as 16MiB")
	}
	*b = byteSize(n)
	return nil
}

// publicURL is a flag for the console's origin.
type publicURL struct{ value **url.URL }

func (publicURL) Type() string { return "URL" }

func (p publicURL) String() string {
	if *p.value == nil {
		return ""
	}
	return (*p.value).String()
}

func (p publicURL) Set(text string) (err error) {
	*p.value = nil
	if text != "" {
		*p.value, err = access.ParsePublicURL(text)
	}
	return err
}
