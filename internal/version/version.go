// Package version says which Tollgate this is.
package version

import "runtime/debug"

// stamped is set with -ldflags -X by builds that know better than Go does.
var stamped string

// String returns the release's or the module's version, or "devel" for a build that has neither.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
