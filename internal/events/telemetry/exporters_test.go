package telemetry

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func setenv(t *testing.T, variables string) {
	t.Helper()
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

// No exporter is made here, so nothing is dialled.
func TestOnlyWhatIsAskedForIsExported(t *testing.T) {
	for variables, want := range map[string][2]protocol{
		"":                            {off, off},
		"EXPORTER_OTLP_PROTOCOL=grpc": {off, off},
		"EXPORTER_OTLP_ENDPOINT=x":    {overHTTP, overHTTP},
		"EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=true":                   {off, off},
		"EXPORTER_OTLP_ENDPOINT=x TRACES_EXPORTER=none":                {off, overHTTP},
		"EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_METRICS_PROTOCOL=grpc": {overHTTP, overGRPC},
		"EXPORTER_OTLP_TRACES_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc":  {overGRPC, off},
		"METRICS_EXPORTER=prometheus":                                  {off, off},
		"METRICS_EXPORTER=prometheus,otlp":                             {off, overHTTP},
	} {
		t.Run(variables, func(t *testing.T) {
			setenv(t, variables)
			for i, signal := range []string{"TRACES", "METRICS"} {
				if got, err := otlpProtocol(signal); got != want[i] || err != nil {
					t.Errorf("%s: got %q, %v, want %q", signal, got, err, want[i])
				}
			}
		})
	}
}

func TestStopFlushesWhatIsExported(t *testing.T) {
	for variables, want := range map[string][]string{
		"":                     {"/v1/traces", "/v1/metrics"},
		"TRACES_EXPORTER=none": {"/v1/metrics"},
		"SDK_DISABLED=true":    nil,
	} {
		t.Run(variables, func(t *testing.T) {
			var got []string
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = append(got, r.URL.Path) }))
			defer collector.Close()
			setenv(t, variables+" BSP_SCHEDULE_DELAY=3600000 METRIC_EXPORT_INTERVAL=3600000 EXPORTER_OTLP_ENDPOINT="+collector.URL)
			telemetry := start(t)
			check(t, telemetry.Observe(newEngine(t), nil), call("ping"))
			err := telemetry.Stop(t.Context())
			collector.Close()
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		})
	}
}
