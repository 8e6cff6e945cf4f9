package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/filter"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) loadCommand() *cobra.Command {
	var request job.LoadRequest
	var partitions *string
	command := a.tableCommand("load", "Publish files into a format table, and register their partitions", func(ctx context.Context, reference string) (err error) {
		if partitions != nil {
			if request.Partitions, err = filter.ParsePartitions(*partitions); err != nil {
				return err
			}
		}
		resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
		if err != nil {
			return err
		}
		result, err := job.Load(ctx, resolved.Target(), request)
		return report(a, result, err, (*page).loaded)
	})
	flags := command.Flags()
	flags.StringVar(&request.From, "from", "", "the `DIR` that holds the files, in partition directories; it is left as it is")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "replace the partitions that are written, and empty the others under --partitions")
	optional(flags, &partitions, "partitions", "values of the leading partition keys, under which all files go: `k=v,k=v;k=v`")
	flags.BoolVar(&request.NoTrash, "no-trash", false, "with --overwrite, delete the old files at once; nothing can be restored")
	flags.StringVar(&request.TrashGrace, "trash-grace", "", "with --overwrite, keep the old files for this `DURATION` (default 3d)")
	flags.BoolVar(&request.Again, "again", false, "also load the files that were loaded from this folder before")
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would be added and removed, and change nothing")
	_ = command.MarkFlagRequired("from")
	_ = command.MarkFlagDirname("from")
	return command
}

func (p *page) loaded(result *job.LoadResult) {
	loaded, removed, finished := "loaded", "removed", "finished"
	if result.DryRun {
		loaded, removed, finished = "would load", "would remove", "would finish"
	}
	p.line("%s: %s %s (%s), rows: %s", result.Table, loaded, text.Count(result.Files, "file"), text.Size(result.Bytes), result.Rows)
	if result.Time != nil {
		p.line("committed at %s", result.Time.Format(time.RFC3339))
	}
	if result.Resumed {
		p.line("%s an interrupted load", finished)
	}
	if len(result.Removed) > 0 {
		p.line("%s %s", removed, text.Count(len(result.Removed), "old file"))
	}
	if result.RunID != nil {
		p.line("in the trash until %s; to undo: maintd restore %s --run %s", result.PurgeAfter.Format(time.RFC3339), result.Table, *result.RunID)
	}
	if result.FilesSkipped > 0 {
		p.line("skipped %s loaded before; --again loads such files once more", text.Count(result.FilesSkipped, "file"))
	}
	var rows [][]any
	for _, f := range result.Partitions {
		rows = append(rows, []any{cmp.Or(f.Name, "(unpartitioned)"), f.Rows, f.Files, text.Size(f.Bytes)})
	}
	if len(rows) > 0 {
		p.line("")
		p.table([]any{"partition", "rows", "files", "size"}, rows)
	}
	for _, warning := range result.Warnings {
		p.line("warning: %s", warning)
	}
}
