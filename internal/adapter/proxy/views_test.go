package proxy

import (
	"fmt"
	"testing"

	"github.com/tollgate/tollgate/internal/mcp"
)

func TestEachTokenHasAViewThatStartsFromTheLast(t *testing.T) {
	t.Parallel()
	var p Proxy
	viewOf := func(token int) *view {
		return p.viewOf(mcp.Caller{Grant: "alice", Attrs: fmt.Sprintf(`{"jti":"%d"}`, token)})
	}
	first := viewOf(0)
	first.shown["echo"] = true
	for token := 1; token < 100; token++ {
		next := viewOf(token)
		if !next.shown["echo"] {
			t.Fatalf("token %d starts from %v", token, next.shown)
		}
		next.shown["echo"] = false
		if viewOf(0) != first || !first.shown["echo"] {
			t.Fatalf("token %d changed or dropped a view that is in use", token)
		}
	}
	if kept := len(p.views.lists["alice"]); kept != maxViews {
		t.Errorf("%d views are kept", kept)
	}
}
