package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) compactManifestsCommand() *cobra.Command {
	var memoryLimit *string
	command := a.branchCommand("compact-manifests", "Merge a table's manifests, and recover its unknown totals",
		func(ctx context.Context, target job.Target, branch string) error {
			runner, err := a.newRunner(memoryLimit)
			if err != nil {
				return err
			}
			result, err := runner.CompactManifests(ctx, target, job.ManifestRequest{Branch: branch, SeedTotals: true})
			if err != nil {
				return err
			}
			return a.print(result, func(p *page) { p.manifestsCompacted(result) })
		})
	optional(command.Flags(), &memoryLimit, "memory-limit", "`SIZE` of the memory to work in (default limits.memory)")
	return command
}

func (p *page) manifestsCompacted(result *job.ManifestResult) {
	if len(result.SnapshotIDs) == 0 {
		p.line("%s: no manifests to merge", result.Table)
		return
	}
	p.line("%s: committed snapshot %s", result.Table, result.SnapshotIDs[0])
	if result.Written == 0 && result.Removed > 0 {
		p.line("dropped %s with no live file, and kept %d", text.Count(result.Removed, "manifest"), result.Kept)
	} else if result.Removed > 0 {
		p.line("merged %s into %d, and kept %d", text.Count(result.Removed, "manifest"), result.Written, result.Kept)
	}
	if result.SeededTotals {
		p.line("the snapshot records the table's file count and size")
	}
}
