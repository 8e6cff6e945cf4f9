package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) checkCommand() *cobra.Command {
	var (
		deep    bool
		drop    bool
		options job.DropRequest
	)
	var command *cobra.Command
	command = a.tableCommand("check", "Find missing, truncated and inconsistent files", func(ctx context.Context, reference string) error {
		if drop && deep {
			return fault.Usagef("--drop-missing drops only files that are not found, so it does not go with --deep")
		} else if !drop && (options.DryRun || options.AcceptLoss || options.Branch != "") {
			return fault.Usagef("--dry-run, --accept-loss and --branch go with --drop-missing; by itself, check reads every branch and changes nothing")
		}
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		if drop {
			result, err := runner.DropMissing(ctx, target, options)
			return report(a, result, err, (*page).droppedMissing)
		}
		request, err := a.setup.Audit(resolved, givenOptions(command.Flags(), map[string]string{"deep": ""}))
		if err != nil {
			return err
		}
		result, err := runner.Check(ctx, target, request)
		return report(a, result, err, (*page).checked)
	})
	command.Example = `  maintd check lake.shop.orders --deep
  maintd check lake.shop.orders --drop-missing --dry-run`
	flags := command.Flags()
	flags.BoolVar(&deep, "deep", false, "also read every page of every Parquet file")
	flags.BoolVar(&drop, "drop-missing", false, "commit a snapshot without the missing files and manifests; their rows are lost")
	flags.BoolVar(&options.AcceptLoss, "accept-loss", false, "with --drop-missing, take a newest snapshot that has lost entries as it reads now")
	flags.BoolVar(&options.DryRun, "dry-run", false, "with --drop-missing, show what would be dropped")
	flags.StringVar(&options.Branch, "branch", "", "with --drop-missing, the branch's `NAME` (default main)")
	return command
}

func (p *page) checked(result *job.CheckResult) {
	files := text.Count(result.Files, "file")
	if result.Deep {
		files += ", with every page of " + text.Count(result.FilesRead, "Parquet file")
	}
	if result.Problems == 0 {
		p.line("%s: no damage in %s", result.Table, files)
	} else {
		p.line("%s: %s in %s", result.Table, text.Count(result.Problems, "problem"), files)
		rows := make([][]any, len(result.Damage))
		for i, damage := range result.Damage {
			rows[i] = []any{damage.Code, damage.Path, damage.Detail}
			if damage.RunID != "" {
				rows[i][2] = damage.Detail + "; `maintd restore --run " + damage.RunID + "` brings it back"
			} else if damage.InTrash != "" {
				rows[i][2] = damage.Detail + "; copy it back from " + damage.InTrash
			}
		}
		p.line("")
		p.table([]any{"code", "file", "detail"}, rows)
	}
	p.skippedLocations(result.Skipped)
}

func (p *page) droppedMissing(result *job.DropResult) {
	for _, file := range result.Files {
		size := "unknown"
		if file.Size.IsKnown() {
			size = text.Size(int64(file.Size))
		}
		p.line("%10s  %s  (%s)", size, file.Path, file.Reason)
	}
	files, rows := text.Count(len(result.Files), "missing file"), "an unknown number of rows"
	if result.Rows.IsKnown() {
		rows = text.Count(int64(result.Rows), "row")
	}
	switch {
	case len(result.SnapshotIDs) > 0:
		p.line("%s: committed snapshot %s, without %s and %s", result.Table, result.SnapshotIDs[0], files, rows)
		p.line("check reports the older snapshots until they are expired")
	case len(result.Files) > 0:
		p.line("%s: would drop %s, with %s", result.Table, files, rows)
	default:
		p.line("%s: the newest snapshot misses no file", result.Table)
	}
}
