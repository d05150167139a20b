package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tollgate/tollgate/internal/version"
)

func newVersion() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return printValue(cmd.OutOrStdout(), out, build, func(t *table) {
				t.row(fmt.Sprintf("tollgate %s %s %s", build.Version, build.Go, build.Platform))
			})
		},
	}
	out.register(cmd.Flags())
	return cmd
}
