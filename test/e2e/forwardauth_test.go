package e2e

import (
	"net/http"
	"testing"
)

func (g *gate) forwardAuth() string { return "http://" + g.HTTPAddr + "/v1/forward-auth" }

var asAlice = []string{"Authorization", "Bearer " + aliceToken}

func TestForwardAuthTrustsOnlyTheNamedHeader(t *testing.T) {
	t.Parallel()
	echo := callText("1", "echo")
	post(t, serve(t, proxyFolder).forwardAuth(), echo, "X-Grant", "bob").Expect(t, http.StatusForbidden, "no credentials")

	url := serve(t, proxyFolder, "--grant-header", "X-Grant").forwardAuth()
	post(t, url, echo, "X-Grant", "bob").Expect(t, http.StatusNoContent)
	post(t, url, echo, "X-Grant", "bob", "X-Grant", "alice").Expect(t, http.StatusForbidden)
	post(t, url, echo, "Authorization", "Bearer wrong").Expect(t, http.StatusForbidden)
}
