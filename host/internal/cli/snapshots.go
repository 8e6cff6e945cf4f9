package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) snapshotsCommand() *cobra.Command {
	var derive bool
	command := a.branchCommand("snapshots", "List a table's history, with its file count and size after each commit",
		func(ctx context.Context, target job.Target, branch string) error {
			history, err := job.Snapshots(ctx, target, branch, derive)
			if err != nil {
				return err
			}
			return a.print(history, func(p *page) { p.history(history) })
		})
	command.Flags().BoolVar(&derive, "derive", false, "read manifests to work out the totals that snapshots do not record")
	return command
}

func (p *page) history(history *job.History) {
	if len(history.Snapshots) == 0 {
		p.line("%s has no snapshot yet", history.Table)
		return
	}
	var (
		rows    [][]any
		hasGaps bool
	)
	for i, s := range history.Snapshots {
		change, size := "", s.Bytes.String()
		if before := history.Snapshots[max(i-1, 0)].Files; i > 0 && before.IsKnown() && s.Files.IsKnown() {
			change = fmt.Sprintf("%+d", s.Files-before)
		}
		if s.Bytes.IsKnown() {
			size = text.Size(int64(s.Bytes))
		}
		rows = append(rows, []any{s.ID, s.Kind, s.Time.Format(time.RFC3339), s.Files.String(), change, size})
		hasGaps = hasGaps || !s.Files.IsKnown() || !s.Bytes.IsKnown()
	}
	header := []any{"snapshot", "kind", "time", "files", "change", "size"}
	alignRight(header, rows, 3, 4, 5)
	p.table(header, rows)
	if hasGaps {
		p.line("")
		p.line("--derive works out the unknown totals.")
	}
}
