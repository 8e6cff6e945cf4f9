package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"maintd/abi"
	"maintd/host/internal/base/page"
)

// version is set by the linker.
var version = "dev"

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the versions of maintd and of its plugin ABI",
		Args:  cobra.NoArgs,
		RunE: a.run(func(context.Context, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			result := map[string]any{"version": version, "abi": abi.Version, "go": runtime.Version(), "platform": platform}
			return a.print(result, func(p *page.Page) {
				p.Line("maintd %s (plugin ABI %d, %s, %s)", version, abi.Version, runtime.Version(), platform)
			})
		}),
	}
}
