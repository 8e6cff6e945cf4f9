package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

func (a *app) partitionsCommand() *cobra.Command {
	return a.branchCommand("partitions", "List a table's partitions, with their rows, files and sizes",
		func(ctx context.Context, target job.Target, branch string) error {
			if _, ok := target.Table.(table.Directory); ok {
				list, err := job.DirectoryPartitions(ctx, target)
				return report(a, list, err, func(p *page, list *job.DirectoryList) { p.directoryFigures(list.Partitions) })
			}
			list, err := job.Partitions(ctx, a.openState(), target, branch)
			if err != nil {
				return err
			}
			return a.print(list, func(p *page) { p.partitions(list) })
		})
}

func (p *page) partitions(list *job.PartitionList) {
	if len(list.Partitions) == 0 {
		p.line("%s has no files", list.Table)
		return
	}
	header := []any{"partition", "rows", "files", "size", "delete files", "last file"}
	if list.Partitions[0].SortedRuns.IsKnown() {
		header = append(header, "sorted runs")
	}
	var rows [][]any
	for _, f := range list.Partitions {
		created := "unknown"
		if f.LastCreated != nil {
			created = f.LastCreated.Format(time.RFC3339)
		}
		row := []any{cmp.Or(f.Name, "(unpartitioned)"), f.Rows, f.Files, text.Size(f.Bytes), f.DeleteFiles, created}
		if f.SortedRuns.IsKnown() {
			row = append(row, f.SortedRuns)
		}
		rows = append(rows, row)
	}
	alignRight(header, rows, 3)
	p.table(header, rows)
}
