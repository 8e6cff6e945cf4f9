package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/fault"
	"maintd/host/internal/formattable"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) splitsCommand() *cobra.Command {
	var asked *string
	command := a.tableCommand("splits", "Show how an engine would divide the reading of a format table", func(ctx context.Context, reference string) (err error) {
		var parallelism int
		if asked != nil {
			if parallelism, err = text.ParseCount(*asked, formattable.MaxParallelism); err != nil {
				return fault.Usagef("--list-parallelism: %w", err)
			}
		}
		runner, _, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		list, err := runner.Splits(ctx, target, parallelism)
		return report(a, list, err, (*page).splits)
	})
	optional(command.Flags(), &asked, "list-parallelism", "list `N` of the catalog's partitions at a time (default the table's "+job.OptionListParallelism+", else 64)")
	return command
}

func (p *page) splits(list *job.SplitList) {
	p.line("%s: %s", list.Table, text.Count(len(list.Splits), "split"))
	if len(list.Splits) == 0 {
		return
	}
	header, rows := []any{"partition", "files", "size", "first file"}, make([][]any, len(list.Splits))
	for i, split := range list.Splits {
		rows[i] = []any{partitionLabel(split.Partition), len(split.Files), text.Size(split.Bytes), split.Files[0]}
	}
	alignRight(header, rows, 2)
	p.line("")
	p.table(header, rows)
}
