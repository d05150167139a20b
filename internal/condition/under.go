package condition

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	windowsDrive = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	// Windows drops a name's trailing dots and spaces, and has short names and streams.
	windowsAlias = regexp.MustCompile(`[^./][. ]+(/|$)|/\.{3,}(/|$)|~\d|:`)
)

// cleanPath returns an absolute path, cleaned and ending in a slash, so that a prefix is a folder.
// It refuses a path that systems would read differently.
func cleanPath(text string) (string, bool) {
	drive := ""
	if windowsDrive.MatchString(text) {
		text = strings.ToLower(strings.ReplaceAll(text, `\`, "/"))
		if drive, text = text[:2], text[2:]; windowsAlias.MatchString(text) {
			return "", false
		}
	}
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "\\\x00") {
		return "", false
	}
	return drive + strings.TrimSuffix(path.Clean(text), "/") + "/", true
}

func under(folders []string) test {
	return onString(func(text []byte) (bool, string) {
		file, ok := cleanPath(string(text))
		if !ok {
			return false, "a plain absolute path"
		}
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(file, folder) }), ""
	})
}
