package job

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/filter"
	"maintd/host/internal/formattable"
	"maintd/host/internal/schema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

// LoadRequest says which files to publish into a format table.
type LoadRequest struct {
	From                     string
	Partitions               filter.Partitions
	Overwrite, Again, DryRun bool
	// NoTrash and TrashGrace say what becomes of the files that an overwrite replaces.
	NoTrash    bool
	TrashGrace string // empty for the default
}

// LoadFigures measure the files that a load adds.
type LoadFigures struct {
	Rows  Figure `json:"record_count"`
	Files int64  `json:"file_count"`
	Bytes int64  `json:"file_size_in_bytes"`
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

// typedTable is a table that can tell the types of its columns.
type typedTable interface{ Columns() schema.Schema }

// Load publishes files into a format table, and registers their partitions.
func Load(ctx context.Context, target Target, request LoadRequest) (*LoadResult, error) {
	t, err := formattable.Open(target.Table, "load")
	if err != nil {
		return nil, err
	}
	asked := formattable.LoadRequest{
		From: strings.TrimRight(request.From, "/"), Prefixes: request.Partitions.Specs(t.DefaultName),
		Overwrite: request.Overwrite, Again: request.Again, DryRun: request.DryRun,
		NoTrash: request.NoTrash, Name: target.Name,
	}
	if !request.Overwrite && (request.NoTrash || request.TrashGrace != "") {
		return nil, fault.Usagef("--no-trash and --trash-grace go with --overwrite, as an append removes nothing")
	}
	if asked.TrashGrace, err = text.ParseDuration(cmp.Or(request.TrashGrace, ExpireOptionDefaults["trash-grace"])); err != nil {
		return nil, fault.Usagef("--trash-grace: %w", err)
	}
	if asked.From == "" {
		return nil, fault.Usagef("--from must name the folder that holds the files")
	} else if store.IsLocal(asked.From) {
		if asked.From, err = filepath.Abs(store.LocalPath(asked.From)); err != nil {
			return nil, err
		}
	}
	if typed, ok := target.Table.(typedTable); ok {
		asked.Columns = typed.Columns()
	}
	loaded, err := t.Load(ctx, asked)
	if loaded == nil {
		return nil, err
	}
	result := &LoadResult{
		Table: target.Name, Partitions: []LoadedPartition{}, Removed: []string{}, FilesSkipped: loaded.Skipped,
		Resumed: loaded.Resumed, DryRun: request.DryRun, Warnings: append([]string{}, loaded.Warnings...),
	}
	if loaded.Run != nil {
		result.RunID, result.PurgeAfter = &loaded.Run.ID, &loaded.Run.PurgeAfter
	}
	if !loaded.Time.IsZero() {
		result.Time = &loaded.Time
	}
	for _, p := range loaded.Partitions {
		name, _ := t.Path(p.Spec) // the load has made a directory of it
		result.Partitions = append(result.Partitions, LoadedPartition{t.Values(p.Spec), name, LoadFigures{Figure(p.Rows), p.Files, p.Bytes}})
		result.Files, result.Bytes = result.Files+p.Files, result.Bytes+p.Bytes
		if p.Rows == table.Unknown || !result.Rows.IsKnown() {
			result.Rows = table.Unknown
		} else {
			result.Rows += Figure(p.Rows)
		}
	}
	for _, file := range loaded.Removed {
		result.Removed = append(result.Removed, file.Location)
	}
	return result, err
}
