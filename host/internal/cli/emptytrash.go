package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) emptyTrashCommand() *cobra.Command {
	var dryRun bool
	command := a.tableCommand("empty-trash", "Delete a table's trash now; nothing in it can be restored afterwards", func(ctx context.Context, reference string) error {
		runner, _, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		result, err := runner.EmptyTrash(ctx, target, dryRun)
		return report(a, result, err, (*page).emptiedTrash)
	})
	command.Example = `  maintd empty-trash lake.shop.orders --dry-run`
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be deleted, and change nothing")
	return command
}

func (p *page) emptiedTrash(result *job.EmptyTrashResult) {
	runs, files, size := text.Count(len(result.Runs), "run"), text.Count(result.Files, "file"), text.Size(result.Bytes)
	switch {
	case len(result.Runs)+result.Files == 0:
		p.line("%s: nothing to delete", result.Table)
	case result.DryRun:
		p.line("%s: would delete %s from the trash: %s (%s)", result.Table, runs, files, size)
	default:
		p.line("%s: deleted %s from the trash: %s (%s)", result.Table, runs, files, size)
	}
	p.skippedLocations(result.Skipped)
}
