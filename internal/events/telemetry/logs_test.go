package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/events"
)

func TestRecordsThatACollectorNeverGotAreCounted(t *testing.T) {
	var requests atomic.Int64
	stuck, release := make(chan struct{}), make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			close(stuck)
			<-release
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer collector.Close()
	setenv(t, "BLRP_MAX_QUEUE_SIZE=2 BLRP_MAX_EXPORT_BATCH_SIZE=1 EXPORTER_OTLP_LOGS_ENDPOINT="+collector.URL)
	telemetry := start(t)
	sink := telemetry.Sinks()[0]
	event := events.Event{Kind: events.Resume, Action: &events.Action{Grant: "alice"}}
	sink.Write(t.Context(), []events.Event{event})
	<-stuck
	sink.Write(t.Context(), []events.Event{event, event, event, event, event})
	close(release)
	if err := telemetry.logs.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	page := httptest.NewRecorder()
	telemetry.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if !strings.Contains(page.Body.String(), "\ntollgate_otlp_logs_undelivered_total 4\n") {
		t.Errorf("one record was refused and three were pushed out, but got %s", page.Body)
	}
}

func TestEveryKindOfEventGoesOutWithoutArguments(t *testing.T) {
	var got []byte
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got, _ = io.ReadAll(r.Body) }))
	defer collector.Close()
	setenv(t, "BLRP_SCHEDULE_DELAY=3600000 EXPORTER_OTLP_LOGS_ENDPOINT="+collector.URL)
	telemetry := start(t)
	telemetry.Sinks()[0].Write(t.Context(), []events.Event{
		{Kind: events.Check, Decision: &events.Decision{Tool: "not\xffUTF-8"}},
		{Kind: events.Warning, Crossing: &events.Crossing{Counter: "daily"}},
		{Kind: events.ApprovalRequest, Approval: &counters.Approval{ApprovalRequest: counters.ApprovalRequest{Tool: "wire_money", Args: `{"iban": "hunter2"}`, Attrs: `{"team": "hunter2"}`}}},
		{Kind: events.Settle, Action: &events.Action{Costs: map[string]float64{"tokens": 3}}},
	})
	err := telemetry.logs.Shutdown(t.Context())
	collector.Close()
	if err != nil || strings.Contains(string(got), "hunter2") || strings.Contains(string(got), "tollgate.grant") {
		t.Errorf("got %q, %v, want no argument and no empty field", got, err)
	}
	for _, want := range []string{"not\uFFFDUTF-8", "daily", "wire_money", "tokens"} {
		if !strings.Contains(string(got), want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
