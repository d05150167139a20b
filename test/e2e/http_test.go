package e2e

import (
	"net/http"
	"testing"
)

// get returns a page, which must have status 200.
func (g *gate) get(t *testing.T, path string) string {
	t.Helper()
	code, body, err := exchange(timeLimit(t), http.MethodGet, "http://"+g.HTTPAddr+path, nil)
	if err != nil || code != http.StatusOK {
		t.Fatalf("GET %s: status %d, error %v: %s", path, code, err, body)
	}
	return string(body)
}
