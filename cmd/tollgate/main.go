// Tollgate decides whether AI agents' MCP tool calls may run.
package main

import (
	"os"

	"github.com/tollgate/tollgate/internal/cli"
)

func main() { os.Exit(cli.Main()) }
