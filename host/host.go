// Package host is the maintd program.
package host

import (
	"context"
	"os"

	"maintd/host/internal/cli"
	"maintd/host/internal/plugin/sandbox"
)

// Main runs one command line, given without the program's name, and returns the
// exit code. Call it first thing in main: the sandbox for Wasm plugins is the
// same executable started again.
func Main(ctx context.Context, args []string) int {
	if sandbox.IsChild() {
		return sandbox.Serve()
	}
	ctx, stop := cli.OnSignal(ctx)
	defer stop()
	return cli.Run(ctx, args, os.Stdout, os.Stderr)
}
