package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

func (a *app) explainCommand() *cobra.Command {
	return a.tableCommand("explain", "Show each setting in force for a table, and where it comes from", func(ctx context.Context, reference string) error {
		resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
		if err != nil {
			return err
		}
		var info table.Info
		if _, isDirectory := resolved.Table.(table.Directory); !isDirectory {
			tally, err := job.Tally(ctx, a.openState(), resolved.Table, a.config.RuleFor(resolved.Name).Branch)
			if err != nil {
				return err
			}
			info = tally.Info
		}
		settings, err := a.setup.Explain(ctx, resolved, info)
		if err != nil {
			return err
		}
		return a.print(map[string]any{"table": resolved.Name, "settings": settings}, func(p *page) {
			rows := make([][]any, len(settings))
			for i, s := range settings {
				rows[i] = []any{s.Key, s.Value, s.Source}
			}
			p.table([]any{"setting", "value", "from"}, rows)
		})
	})
}
