package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) restoreCommand() *cobra.Command {
	var list bool
	var id string
	command := a.tableCommand("restore", "Undo a clean-up or an overwriting load from the trash", func(ctx context.Context, reference string) error {
		if list == (id != "") {
			return fault.Usagef("restore takes either --list or --run ID")
		}
		runner, _, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		if list {
			runs, err := job.ListTrash(ctx, target)
			return report(a, runs, err, (*page).trashRuns)
		}
		result, err := runner.Restore(ctx, target, id)
		return report(a, result, err, (*page).restored)
	})
	command.Example = `  maintd restore lake.shop.orders --list
  maintd restore lake.shop.orders --run 20261010T031500Z-k3qzv7ab`
	command.Flags().BoolVar(&list, "list", false, "show the runs in the trash")
	command.Flags().StringVar(&id, "run", "", "undo the run with this `ID`; an expiry takes the later ones with it")
	return command
}

func (p *page) trashRuns(list *job.TrashList) {
	header, rows := []any{"run", "job", "state", "snapshots", "files", "size", "purged after"}, make([][]any, len(list.Runs))
	for i, run := range list.Runs {
		size, due := "unknown", "unknown"
		if run.Bytes.IsKnown() {
			size = text.Size(int64(run.Bytes))
		}
		if run.PurgeAfter != nil {
			due = run.PurgeAfter.Format(time.RFC3339)
		}
		rows[i] = []any{run.ID, run.Job, run.State, run.Snapshots.String(), run.Files.String(), size, due}
	}
	if len(rows) == 0 {
		p.line("%s: nothing to restore", list.Table)
	} else {
		alignRight(header, rows, 3, 4, 5)
		p.table(header, rows)
	}
	p.skippedLocations(list.Skipped)
}

func (p *page) restored(result *job.RestoreResult) {
	p.line("%s: restored %s and %s", result.Table, text.Count(result.Files, "file"), text.Count(result.Snapshots, "snapshot"))
	if len(result.Runs) > 1 {
		p.line("from the runs %s", strings.Join(result.Runs, ", "))
	}
	if result.RemovalRunID != "" {
		p.line("the files that had replaced them are in the trash; to undo: maintd restore %s --run %s", result.Table, result.RemovalRunID)
	}
	if result.Why != "" {
		p.line("%s", result.Why)
	}
	if result.Register != "" {
		p.line("metadata file to register: %s", result.Register)
	}
	if result.Snapshots > 0 {
		p.line("the next expiry takes them again, unless they are tagged or the retention is raised")
	}
}
