package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"maintd/host/internal/api"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) expirePartitionsCommand() *cobra.Command {
	var (
		asked  api.Request
		zone   *string
		dryRun bool
	)
	command := a.tableCommand("expire-partitions", "Drop a Paimon table's partitions that are past its time to live", func(ctx context.Context, reference string) error {
		if zone != nil {
			asked.Options = []string{job.OptionTimeZone + "=" + *zone}
		}
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		request, err := a.setup.ExpirePartitions(resolved, asked)
		if err != nil {
			return err
		}
		request.DryRun = dryRun
		result, err := runner.ExpirePartitions(ctx, target, request)
		return report(a, result, err, (*page).partitionsExpired)
	})
	command.Example = `  maintd expire-partitions lake.logs.clicks --dry-run
  maintd expire-partitions lake.logs.clicks --time-zone Asia/Shanghai`
	flags := command.Flags()
	flags.StringVar(&asked.Branch, "branch", "", "the branch's `NAME` (default the rule's, else main)")
	flags.BoolVar(&dryRun, "dry-run", false, "list the partitions, and change nothing")
	optional(flags, &zone, job.OptionTimeZone, "the writers' time `ZONE` (default the rule's, else GMT-12:00, in which a partition expires last)")
	return command
}

func (p *page) partitionsExpired(result *job.PartitionExpiryResult) {
	amount := text.Count(result.PartitionsDropped, "partition") + " with " + text.Count(result.FilesRemoved, "file") + " of " + text.Size(result.BytesRemoved)
	switch {
	case result.PartitionsDropped == 0:
		p.line("%s: no partitions to drop", result.Table)
	case result.DryRun:
		p.line("%s: would drop %s", result.Table, amount)
	default:
		p.line("%s: dropped %s, in snapshot %s", result.Table, amount, strings.Join(result.SnapshotIDs, ", "))
		p.line("their files stay until `maintd expire` removes the snapshots that have them")
	}
	var dropped, skipped [][]any
	for _, partition := range result.Partitions {
		dropped = append(dropped, []any{partition.Name, partition.Files, text.Size(partition.Bytes), partition.Reason})
	}
	if len(dropped) > 0 {
		header := []any{"partition", "files", "size", "reason"}
		alignRight(header, dropped, 2)
		p.line("")
		p.table(header, dropped)
	}
	// One line for each code. The JSON result has every partition.
	rowOf := map[string][]any{}
	for _, skip := range result.Skipped {
		if skip.Partition == nil {
			p.line("%s", skip.Reason)
		} else if row, ok := rowOf[skip.Code]; ok {
			row[0] = row[0].(int) + 1
		} else {
			rowOf[skip.Code] = []any{1, skip.Code, skip.Name, skip.Reason}
			skipped = append(skipped, rowOf[skip.Code])
		}
	}
	if len(skipped) > 0 {
		p.line("")
		p.table([]any{"left alone", "code", "such as", "reason"}, skipped)
	}
}
