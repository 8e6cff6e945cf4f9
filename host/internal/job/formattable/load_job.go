package formattable

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
	"maintd/host/internal/table/filter"
)

// LoadJob defines load.
var LoadJob = job.Define(job.Definition{Name: "load", Kind: job.Local, Summary: "Publish files into a format table, and register their partitions"}, Load)

// LoadOptions say which files to publish into a format table.
type LoadOptions struct {
	From       string        `option:"from" rule:"-" value:"DIR" help:"the folder that holds the files, in partition directories; it is left as it is"`
	Partitions *string       `option:"partitions" rule:"-" value:"k=v,k=v;k=v" help:"values of the leading partition keys, under which all files go"`
	Overwrite  bool          `option:"overwrite" rule:"-" help:"replace the partitions that are written, and empty the others under --partitions"`
	Trash      bool          `option:"trash" flag:"no-trash" rule:"-" default:"true" help:"keep the files that --overwrite replaces in the trash"`
	TrashGrace time.Duration `option:"trash-grace" rule:"-" default:"3d" help:"how long the trash keeps the files that --overwrite replaces"`
	Again      bool          `option:"again" rule:"-" help:"also load the files that were loaded from this folder before"`
	job.WithDryRun
}

// LoadFigures measure the files that a load adds.
type LoadFigures struct {
	Rows  job.Figure `json:"record_count"`
	Files int64      `json:"file_count"`
	Bytes int64      `json:"file_size_in_bytes"`
}

// LoadedPartition is one that a load wrote, or with no files one that it emptied.
type LoadedPartition struct {
	Partition map[string]*string `json:"partition"`
	Name      string             `json:"-"`
	LoadFigures
}

// LoadResult is what a load did, or in a dry run would do.
type LoadResult struct {
	Table string `json:"table"`
	LoadFigures
	Time       *time.Time        `json:"commit_time"`
	Partitions []LoadedPartition `json:"partitions"`
	Removed    []string          `json:"removed"`
	// RunID and PurgeAfter are nil unless an overwrite can be undone.
	RunID        *string    `json:"run_id"`
	PurgeAfter   *time.Time `json:"purge_after"`
	FilesSkipped int        `json:"files_skipped"`
	Resumed      bool       `json:"resumed"`
	DryRun       bool       `json:"dry_run"`
	Warnings     []string   `json:"warnings"`
}

// Load publishes files into a format table, and registers their partitions.
func Load(ctx context.Context, run *job.Run, options LoadOptions) (*LoadResult, error) {
	target := run.Target
	t, err := Open(target.Table, "load")
	if err != nil {
		return nil, err
	}
	var partitions filter.Partitions
	if options.Partitions != nil {
		if partitions, err = filter.ParsePartitions(*options.Partitions); err != nil {
			return nil, err
		}
	}
	if t.Spec != nil {
		if err := partitions.CheckValues(t.Spec); err != nil {
			return nil, err
		}
	}
	asked := LoadRequest{
		From: strings.TrimRight(options.From, "/"), Prefixes: partitions.Specs(t.DefaultName),
		Overwrite: options.Overwrite, Again: options.Again, DryRun: options.DryRun,
		NoTrash: !options.Trash, TrashGrace: options.TrashGrace, Name: target.Name,
	}
	if !options.Overwrite && (!options.Trash || run.Order.Options.IsRequested("trash-grace")) {
		return nil, fault.Usagef("--no-trash and --trash-grace go with --overwrite, as an append removes nothing")
	}
	if asked.From == "" {
		return nil, fault.Usagef("--from must name the folder that holds the files")
	} else if store.IsLocal(asked.From) {
		if asked.From, err = filepath.Abs(store.LocalPath(asked.From)); err != nil {
			return nil, err
		}
	}
	asked.Columns = target.Table.(table.FormatTable).Columns() // Open has refused any other.
	loaded, err := t.Load(ctx, asked)
	if loaded == nil {
		return nil, err
	}
	result := &LoadResult{
		Table: target.Name, Partitions: []LoadedPartition{}, Removed: []string{}, FilesSkipped: loaded.Skipped,
		Resumed: loaded.Resumed, DryRun: options.DryRun, Warnings: append([]string{}, loaded.Warnings...),
	}
	if loaded.Run != nil {
		result.RunID, result.PurgeAfter = &loaded.Run.ID, &loaded.Run.PurgeAfter
	}
	if !loaded.Time.IsZero() {
		result.Time = &loaded.Time
	}
	for _, p := range loaded.Partitions {
		name, _ := t.Path(p.Spec) // the load has made a directory of it
		result.Partitions = append(result.Partitions, LoadedPartition{t.Values(p.Spec), name, LoadFigures{job.Figure(p.Rows), p.Files, p.Bytes}})
		result.Files, result.Bytes = result.Files+p.Files, result.Bytes+p.Bytes
		if p.Rows == table.Unknown || !result.Rows.IsKnown() {
			result.Rows = table.Unknown
		} else {
			result.Rows += job.Figure(p.Rows)
		}
	}
	for _, file := range loaded.Removed {
		result.Removed = append(result.Removed, file.Location)
	}
	return result, err
}

// Changed implements job.Result.
func (result *LoadResult) Changed() bool { return len(result.Partitions) > 0 }

// Describe implements job.Result.
func (result *LoadResult) Describe(p *page.Page) {
	loaded, removed, finished := "loaded", "removed", "finished"
	if result.DryRun {
		loaded, removed, finished = "would load", "would remove", "would finish"
	}
	p.Line("%s: %s %s (%s), rows: %s", result.Table, loaded, text.Count(result.Files, "file"), text.Size(result.Bytes), result.Rows)
	if result.Time != nil {
		p.Line("committed at %s", result.Time.Format(time.RFC3339))
	}
	if result.Resumed {
		p.Line("%s an interrupted load", finished)
	}
	if len(result.Removed) > 0 {
		p.Line("%s %s", removed, text.Count(len(result.Removed), "old file"))
	}
	if result.RunID != nil {
		p.Line("in the trash until %s; to undo: maintd restore %s --run %s", result.PurgeAfter.Format(time.RFC3339), result.Table, *result.RunID)
	}
	if result.FilesSkipped > 0 {
		p.Line("skipped %s loaded before; --again loads such files once more", text.Count(result.FilesSkipped, "file"))
	}
	var rows [][]any
	for _, f := range result.Partitions {
		rows = append(rows, []any{cmp.Or(f.Name, "(unpartitioned)"), f.Rows, f.Files, text.Size(f.Bytes)})
	}
	if len(rows) > 0 {
		p.Line("")
		p.Table([]any{"partition", "rows", "files", "size"}, rows)
	}
	for _, warning := range result.Warnings {
		p.Line("warning: %s", warning)
	}
}
