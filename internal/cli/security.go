package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tollgate/tollgate/internal/app/certs"
	"github.com/tollgate/tollgate/internal/app/reload"
	"github.com/tollgate/tollgate/internal/auth"
	"github.com/tollgate/tollgate/internal/server"
)

// securityFlags says who may call a replica.
type securityFlags struct {
	tokens   string
	tls      certs.Files
	insecure bool
}

func (f *securityFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokens, "tokens", "", "require one of the bearer tokens in this `file`")
	flags.StringVar(&f.tls.Cert, "tls-cert", "", "serve TLS with the certificate in this PEM `file`")
	flags.StringVar(&f.tls.Key, "tls-key", "", "the certificate's key `file`")
	flags.StringVar(&f.tls.CA, "tls-client-ca", "", "require a client certificate from the CA in this `file`")
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening beyond loopback without tokens or client certificates")
}

// exposure returns the first of the flags' addresses that others can reach, if any.
func exposure(config *server.Config) string {
	for _, addr := range []string{config.GRPCAddr, config.HTTPAddr} {
		if !auth.IsLoopback(addr) {
			return cmp.Or(addr, ":0") // to net.Listen, an empty address is every interface
		}
	}
	return ""
}

// apply sets the server's guard and TLS, and keeps them current until the cleanups run.
func (f *securityFlags) apply(config *server.Config, later *cleanups) error {
	if err := bothOrNeither("--tls-cert", "--tls-key", f.tls); err != nil {
		return err
	}
	switch exposed := exposure(config); {
	case f.tls.CA != "" && f.tls.Cert == "":
		return errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	case exposed != "" && f.tokens == "" && f.tls.CA == "" && !f.insecure:
		return fmt.Errorf("%q is beyond loopback, where anyone could approve calls and reset counters; give --tokens or --tls-client-ca, or else --insecure", exposed)
	case exposed != "" && f.tokens != "" && f.tls.Cert == "":
		config.Log.Warn("tokens cross the network in the clear; give --tls-cert unless something else encrypts it")
	}
	if f.tokens != "" {
		tokens, err := reload.New("tokens", config.Log, only(f.tokens), func() (auth.Tokens, error) { return auth.LoadTokens(f.tokens) })
		if err != nil {
			return err
		}
		config.Guard.Tokens = follow(tokens, later)
	}
	if f.tls.Cert != "" {
		material, err := f.tls.Watch("certificates", config.Log)
		if err != nil {
			return err
		}
		config.TLS = certs.Server(follow(material, later))
	}
	return nil
}

func bothOrNeither(certFlag, keyFlag string, files certs.Files) error {
	if (files.Cert == "") != (files.Key == "") {
		return fmt.Errorf("give both %s and %s, or neither", certFlag, keyFlag)
	}
	return nil
}

// cleanups runs in reverse, like deferred calls.
type cleanups []func()

func (c *cleanups) add(cleanup func()) { *c = append(*c, cleanup) }

func (c *cleanups) run() {
	for _, cleanup := range slices.Backward(*c) {
		cleanup()
	}
}

func only(path string) func() []string { return func() []string { return []string{path} } }

// follow starts a watcher, and returns a function that gives its current value.
func follow[T any](w *reload.Watcher[T], later *cleanups) func() T {
	later.add(w.Start(nil))
	return func() T { return w.State().Value }
}

// followSecret follows a file that holds a password or a token.
func followSecret(what, path string, log *slog.Logger, later *cleanups) (func() string, error) {
	w, err := reload.New(what, log, only(path), func() (string, error) {
		data, err := os.ReadFile(path)
		secret := strings.TrimRight(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n")
		if err == nil && secret == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return secret, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", what, err)
	}
	return follow(w, later), nil
}
