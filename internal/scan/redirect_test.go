package scan_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp/upstream"
	"github.com/tollgate/tollgate/internal/scan"
)

func TestAScanFollowsARedirectWithinItsOrigin(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	routes.HandleFunc("POST /mcp/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if id := rawjson.Lookup(body, "id"); id != nil {
			fmt.Fprintf(w, `{"id": %s, "result": {"tools": [{"name": "get_time"}]}}`, id)
		}
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	address, _ := url.Parse(server.URL + "/mcp")
	record, err := scan.Live(t.Context(), &upstream.Server{URL: address, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)})
	if err != nil || len(record.Tools) != 1 {
		t.Errorf("got %+v, %v", record, err)
	}
}
