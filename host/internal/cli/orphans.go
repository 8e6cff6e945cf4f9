package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) orphansCommand() *cobra.Command {
	var dryRun bool
	var command *cobra.Command
	command = a.tableCommand("orphans", "Move old files that a table does not refer to into the trash", func(ctx context.Context, reference string) error {
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		request, err := a.setup.Orphans(resolved, givenOptions(command.Flags(), job.OrphansOptionDefaults))
		if err != nil {
			return err
		}
		request.DryRun, request.Progress = dryRun, a.progressBar
		result, err := runner.Orphans(ctx, target, request)
		if err == nil && dryRun {
			return a.printDryRun(result, &result.Cleanup, func(p *page) { p.swept(result) })
		}
		return report(a, result, err, (*page).swept)
	})
	command.Example = `  maintd orphans lake.shop.orders --dry-run
  maintd orphans lake.shop.orders --older-than 7d`
	flags := command.Flags()
	flags.String("older-than", "", "spare files that are younger than this `DURATION` (default the rule's, else 3d)")
	flags.Bool("force", false, "allow an --older-than of under an hour")
	flags.String("max-delete-ratio", "", "stop if more than this `SHARE` of the files, and more than 50, would go (default 0.5)")
	flags.Bool("shared-roots", false, "also look in the folders that other tables may write to")
	removalFlags(flags, &dryRun)
	return command
}

func (p *page) swept(result *job.OrphansResult) {
	orphans, size, listed := text.Count(result.FilesDeleted, "orphan"), text.Size(result.BytesDeleted), text.Count(result.FilesListed, "file")
	switch {
	case result.FilesDeleted == 0:
		p.line("%s: no orphans among %s", result.Table, listed)
	case result.DryRun:
		p.line("%s: would remove %s (%s) of %s", result.Table, orphans, size, listed)
	default:
		p.line("%s: removed %s (%s) of %s", result.Table, orphans, size, listed)
	}
	if result.FilesYoung > 0 {
		p.line("too young to judge: %s", text.Count(result.FilesYoung, "file"))
	}
	p.cleanup(&result.Cleanup)
}
