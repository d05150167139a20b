package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// profilerSource joins cmd/tollgate in the benchmark's own build, so that the product needs no route for profiles.
const profilerSource = `package main

import (
	"net/http"
	"net/http/pprof"
	"os"
)

func init() {
	if addr := os.Getenv("BENCH_PROFILER_ADDR"); addr != "" {
		go http.ListenAndServe(addr, http.HandlerFunc(pprof.Profile))
	}
}
`

// writeProfilerOverlay returns a file for go build's -overlay.
func writeProfilerOverlay(dir string) (path string, _ error) {
	source, path := filepath.Join(dir, "profiler.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {"cmd/tollgate/bench_profiler.go": source}})
	return path, errors.Join(err, os.WriteFile(source, []byte(profilerSource), 0o600), os.WriteFile(path, overlay, 0o600))
}

// profilePath is empty if the run is not to be profiled.
func (o *options) profilePath(e experiment, r *result, run int) string {
	if o.profiles == "" || r.peer {
		return ""
	}
	return filepath.Join(o.profiles, fmt.Sprintf("%s-%s-%d.pprof", e.name, strings.ReplaceAll(r.label, " ", "-"), run+1))
}

// profile starts to take the replica's CPU profile, unless the path is empty.
func (r *rig) profile(ctx context.Context, duration time.Duration, path string) (wait func() error) {
	if path == "" {
		return func() error { return nil }
	}
	done := make(chan error, 1)
	go func() {
		done <- download(ctx, fmt.Sprintf("http://%s/?seconds=%d", r.profilerAddr, duration/time.Second), path)
	}()
	return func() error { return <-done }
}

func download(ctx context.Context, url, path string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	} else if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, body, 0o600))
}
