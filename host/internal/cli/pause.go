package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"maintd/host/internal/base/page"
	"maintd/host/internal/service/history"
	"maintd/host/internal/service/web"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pausing("pause", "Keep the daemon from starting jobs on some tables, or all; running jobs go on",
		(*web.Client).Pause, func(kept *history.History, ctx context.Context, pattern string) error {
			if err := a.config.CheckPause(pattern); err != nil {
				return err
			}
			return kept.Pause(ctx, pattern)
		})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pausing("resume", "Lift one pause, or all", (*web.Client).Resume, (*history.History).Resume)
}

// pausing makes a command that changes the pauses through the daemon of --server,
// or else in the state, which a daemon reads before it starts any job.
func (a *app) pausing(name, short string,
	remote func(*web.Client, context.Context, string) ([]string, error),
	local func(*history.History, context.Context, string) error,
) *cobra.Command {
	change := func(ctx context.Context, pattern string) ([]string, error) {
		if a.server != "" {
			client, err := a.client()
			if err != nil {
				return nil, err
			}
			return remote(client, ctx, pattern)
		}
		kept, err := a.openHistory()
		if err == nil {
			err = local(kept, ctx, pattern)
		}
		if err != nil {
			return nil, err
		}
		return kept.Pauses(ctx)
	}
	return &cobra.Command{
		Use:               name + " [PATTERN]",
		Short:             short,
		Args:              cobra.MaximumNArgs(1),
		Annotations:       goesWithServer(),
		ValidArgsFunction: a.completeTable,
		RunE: a.runConfigured(func(ctx context.Context, args []string) error {
			paused, err := change(ctx, append(args, "*")[0])
			if err != nil {
				return err
			}
			return a.print(map[string]any{"paused": paused}, func(p *page.Page) {
				if len(paused) == 0 {
					p.Line("Nothing is paused.")
				} else {
					p.Line("Paused: %s", strings.Join(paused, ", "))
				}
			})
		}),
	}
}
