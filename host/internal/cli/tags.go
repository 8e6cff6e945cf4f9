package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) tagsCommand() *cobra.Command {
	var (
		command *cobra.Command
		branch  string
		dryRun  bool
	)
	command = a.tableCommand("tags", "Create a Paimon table's automatic tags, and move its expired tags to the trash", func(ctx context.Context, reference string) error {
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		asked := givenOptions(command.Flags(), job.TagsOptionDefaults)
		asked.Branch = branch
		request, err := a.setup.Tags(resolved, asked)
		if err != nil {
			return err
		}
		request.DryRun, request.Progress = dryRun, a.progressBar
		result, err := runner.Tags(ctx, target, request)
		if err == nil && dryRun {
			return a.printDryRun(result, &result.Cleanup, func(p *page) { p.tagged(result) })
		}
		return report(a, result, err, (*page).tagged)
	})
	command.Example = `  maintd tags lake.shop.orders --dry-run`
	command.Flags().StringVar(&branch, "branch", "", "the branch's `NAME` (default the rule's, else main)")
	removalFlags(command.Flags(), &dryRun)
	return command
}

func (p *page) tagged(result *job.TagsResult) {
	created, files, size := text.Count(len(result.Created), "tag"), text.Count(result.FilesDeleted, "file"), text.Size(result.BytesDeleted)
	var rows [][]any
	for _, tag := range result.Created {
		rows = append(rows, []any{"create", tag.Name, tag.SnapshotID, tag.Reason})
	}
	for _, tag := range result.Deleted {
		rows = append(rows, []any{"delete", tag.Name, tag.SnapshotID, tag.Reason})
	}
	switch {
	case len(rows)+result.FilesDeleted == 0:
		p.line("%s: no tags to create or delete", result.Table)
	case result.DryRun:
		p.line("%s: would create %s, delete %d and remove %s (%s)", result.Table, created, len(result.Deleted), files, size)
	default:
		p.line("%s: created %s, deleted %d and removed %s (%s)", result.Table, created, len(result.Deleted), files, size)
	}
	if len(rows) > 0 {
		p.table([]any{"action", "tag", "snapshot", "reason"}, rows)
	}
	p.cleanup(&result.Cleanup)
}
