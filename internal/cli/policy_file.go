package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/internal/format/safetext"
)

// policyFile is where a command writes a policy.
type policyFile struct {
	path  string
	force bool
}

func (o *policyFile) register(flags *pflag.FlagSet, usage string) {
	flags.StringVar(&o.path, "output", "", usage)
	flags.BoolVar(&o.force, "force", false, "replace that file if it exists")
}

func (o *policyFile) checkFree() error {
	if _, err := os.Lstat(o.path); err == nil && !o.force {
		return fmt.Errorf("%s exists; give --force to replace it", o.path)
	}
	return nil
}

func (o *policyFile) write(stderr io.Writer, compose func() (text []byte, notes []string, _ error)) error {
	text, notes, err := compose()
	if err = cmp.Or(err, o.checkFree()); err != nil {
		return err
	}
	// Whole or not at all: a replica may be watching the file.
	draft := filepath.Join(filepath.Dir(o.path), fmt.Sprintf(".%s.%d", filepath.Base(o.path), os.Getpid()))
	defer os.Remove(draft)
	if err = os.WriteFile(draft, text, 0o644); err == nil {
		err = os.Rename(draft, o.path)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", o.path, cmp.Or(errors.Unwrap(err), err))
	}
	printNotes(stderr, notes)
	fmt.Fprintf(stderr, "Wrote %s. Read it before you rely on it.\n", o.path)
	return nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func printNotes(stderr io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(stderr, "Note: %s.\n", safetext.Text(note))
	}
}
