package auth_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate/tollgate/internal/auth"
)

func TestMistakesNeverShowAToken(t *testing.T) {
	const token = "0f1e2d3c4b5a69788796a5b4"
	for text, mention := range map[string]string{
		"TOKEN": "expected a map",
		"tokens: [{name: a, role: check, token:TOKEN}]":         "unknown key",
		"tokens: {TOKEN: admin}":                                "unknown key",
		"tokens: TOKEN,TOKEN":                                   "write a list",
		"tokens: [{name: a, role: TOKEN, token: check}]":        "unknown role",
		"tokens: [{name: a, role: check, token: !TOKEN x}]":     "tag",
		"tokens: [{name: a, role: check, token: *TOKEN}]":       "invalid YAML",
		"tokens: [{name: a, role: check, token_sha256: TOKEN}]": "64 hex digits",
		"tokens: [{name: a, token: TOKEN}]":                     `"role" is missing`,
		"tokens: [{name: a, role: check}]":                      `"token_sha256" is missing`,
		"tokens: [{name: a, role: check, token: short}]":        "at least 16",
		"tokens: []": "no tokens",
		"tokens: [{name: a, role: check, token: TOKEN}, {name: b, role: admin, token: TOKEN}]": "same token",
	} {
		path := filepath.Join(t.TempDir(), "tokens.yaml")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "TOKEN", token)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := auth.LoadTokens(path); err == nil || !strings.Contains(err.Error(), mention) || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v, want an error about %q without the token", text, err, mention)
		}
	}
}
