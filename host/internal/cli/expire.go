package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) expireCommand() *cobra.Command {
	var dryRun bool
	var command *cobra.Command
	command = a.tableCommand("expire", "Expire old snapshots, and move the files that only they need to the trash", func(ctx context.Context, reference string) error {
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		request, err := a.setup.Expire(resolved, givenOptions(command.Flags(), job.ExpireOptionDefaults))
		if err != nil {
			return err
		}
		request.DryRun, request.Progress = dryRun, a.progressBar
		result, err := runner.Expire(ctx, target, request)
		if err == nil && dryRun {
			return a.printDryRun(result, &result.Cleanup, func(p *page) { p.expired(result) })
		}
		return report(a, result, err, (*page).expired)
	})
	command.Example = `  maintd expire lake.shop.orders --dry-run
  maintd expire lake.shop.orders --older-than 7d --retain-last 20`
	flags := command.Flags()
	flags.String("retain-last", "", "keep at least the newest `N` snapshots (default the rule's, else the table's)")
	flags.String("older-than", "", "keep the history of this `DURATION`, such as 12h or 7d (default the rule's, else the table's)")
	flags.String("writer-grace", "", "keep the last commit of each streaming writer seen within this `DURATION` (default 3d)")
	removalFlags(flags, &dryRun)
	return command
}

func (p *page) expired(result *job.ExpireResult) {
	snapshots, files, size := text.Count(result.SnapshotsExpired, "snapshot"), text.Count(result.FilesDeleted, "file"), text.Size(result.BytesDeleted)
	switch {
	case result.SnapshotsExpired+result.FilesDeleted == 0:
		p.line("%s: nothing to expire", result.Table)
	case result.DryRun:
		for _, s := range result.Snapshots {
			name := s.ID
			if s.Branch != "" {
				name += " of " + s.Branch
			}
			p.line("%10s  %s  (%s)", "snapshot", name, s.Reason)
		}
		p.line("%s: would expire %s and remove %s (%s)", result.Table, snapshots, files, size)
	default:
		p.line("%s: expired %s and removed %s (%s)", result.Table, snapshots, files, size)
	}
	p.cleanup(&result.Cleanup)
}
