package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// project updates a folder as the kubelet does a ConfigMap's: each name links through ..data, which
// is renamed to point at a new hidden folder.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version") //nolint:usetesting // it must be inside dir
	check(t, err)
	for name, text := range files {
		writeFile(t, filepath.Join(version, name), text)
	}
	data := filepath.Join(dir, "..data")
	old, _ := os.Readlink(data)
	check(t, os.Symlink(filepath.Base(version), data+"_tmp"))
	check(t, os.Rename(data+"_tmp", data))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !errors.Is(err, fs.ErrExist) {
			check(t, err)
		}
	}
	if old != "" {
		check(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}
