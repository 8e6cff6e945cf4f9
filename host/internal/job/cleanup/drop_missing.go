package cleanup

import (
	"context"
	"fmt"
	"strconv"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/table"
)

// DropOptions say on which branch to give up missing files.
type DropOptions struct {
	Branch     string `option:"branch" rule:"-" local:"true" value:"NAME" unset:"main" help:"with --drop-missing, the branch to commit to"`
	DryRun     bool   `option:"dry-run" rule:"-" local:"true" help:"with --drop-missing, show what would be dropped"`
	AcceptLoss bool   `option:"accept-loss" rule:"-" local:"true" help:"with --drop-missing, take a newest snapshot that has lost entries as it reads now"`
}

// DropResult is what a table lost.
type DropResult struct {
	Table       string        `json:"table"`
	DryRun      bool          `json:"dry_run"`
	SnapshotIDs []string      `json:"snapshot_ids"` // empty without a commit
	Files       []DroppedFile `json:"files"`
	Rows        job.Figure    `json:"rows_dropped"`
}

// DroppedFile is a file that is not found.
type DroppedFile struct {
	Path   string     `json:"path"`
	Size   job.Figure `json:"size"`
	Reason string     `json:"reason"`
}

// DropMissing commits a snapshot without the files that are not found. It refuses while
// any trash has one of them.
func DropMissing(ctx context.Context, run *job.Run, options DropOptions) (*DropResult, error) {
	target := run.Target
	t, ok := target.Table.(table.Table)
	if !ok {
		return nil, refuseFormatTable(target, "check")
	}
	dropped, err := t.DropMissing(ctx, table.DropOptions{
		Branch: options.Branch, DryRun: options.DryRun, AcceptLoss: options.AcceptLoss, Origin: run.Origin(),
		Approve: func(ctx context.Context, files []table.Reference) error { return refuseTrashed(ctx, target, files) },
	})
	if err != nil {
		return nil, err
	}
	result := &DropResult{Table: target.Name, DryRun: options.DryRun, SnapshotIDs: []string{}, Files: []DroppedFile{}, Rows: job.Figure(dropped.Rows)}
	for _, file := range dropped.Files {
		result.Files = append(result.Files, DroppedFile{file.Location, job.Figure(file.Size), string(file.Kind) + ": not found"})
	}
	for _, file := range dropped.Damaged {
		reason := string(file.Kind) + ": damaged"
		result.Files = append(result.Files, DroppedFile{file.Location, job.Figure(file.Size), reason})
	}
	for _, file := range dropped.Incomplete {
		result.Files = append(result.Files, DroppedFile{file.Location, job.Figure(file.Size), string(file.Kind) + ": its lost entries are given up"})
		result.Rows = table.Unknown
	}
	if dropped.Committed {
		result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(dropped.SnapshotID, 10))
		run.Log.Warn("missing files dropped", "table", target.Name, "snapshot", dropped.SnapshotID, "files", len(result.Files), "rows", result.Rows.String())
	}
	return result, nil
}

// refuseTrashed fails if any trash holds one of the files, or may hold it.
func refuseTrashed(ctx context.Context, target job.Target, files []table.Reference) error {
	locations := make([]string, len(files))
	for i, file := range files {
		locations[i] = file.Location
	}
	found, later, err := findInTrash(ctx, target, locations)
	if err != nil {
		return fmt.Errorf("nothing was dropped, as the trash could not be searched for the missing files: %w", err)
	}
	for _, location := range locations {
		held, isHeld := found[location]
		if held.RunID != "" {
			return fmt.Errorf("nothing was dropped, as %s is in the trash; `maintd restore %s --run %s` brings it back", location, target.Name, held.RunID)
		} else if isHeld {
			return fmt.Errorf("nothing was dropped, as %s is in a trash that this table cannot restore from; copy %s back to that path", location, held.Location)
		}
	}
	if len(later) > 0 {
		return fmt.Errorf("nothing was dropped, as a later maintd wrote %s, and its trash may hold the missing files; use that version", later[0])
	}
	return nil
}

// findInTrash returns where any trash has the files, and the records of a later maintd.
// A run's id is left out unless the table can restore that run.
func findInTrash(ctx context.Context, target job.Target, locations []string) (found map[string]trash.Held, later []string, _ error) {
	if len(locations) == 0 {
		return nil, nil, nil
	}
	_, bin, err := openTrash(ctx, target, "check")
	if err != nil {
		return nil, nil, err
	}
	findings, err := bin.Search(ctx, locations)
	if err != nil {
		return nil, nil, err
	}
	restorable := map[string]bool{}
	for location, held := range findings.Held {
		if _, known := restorable[held.RunID]; !known {
			run, err := bin.Load(ctx, held.RunID)
			restorable[held.RunID] = err == nil && !run.Purging
		}
		if !restorable[held.RunID] {
			findings.Held[location] = trash.Held{Location: held.Location}
		}
	}
	return findings.Held, findings.LaterRecords, nil
}

// Changed implements job.Result.
func (result *DropResult) Changed() bool { return len(result.Files) > 0 }

// Describe implements job.Result.
func (result *DropResult) Describe(p *page.Page) {
	for _, file := range result.Files {
		size := "unknown"
		if file.Size.IsKnown() {
			size = text.Size(int64(file.Size))
		}
		p.Line("%10s  %s  (%s)", size, file.Path, file.Reason)
	}
	files, rows := text.Count(len(result.Files), "missing file"), "an unknown number of rows"
	if result.Rows.IsKnown() {
		rows = text.Count(int64(result.Rows), "row")
	}
	switch {
	case len(result.SnapshotIDs) > 0:
		p.Line("%s: committed snapshot %s, without %s and %s", result.Table, result.SnapshotIDs[0], files, rows)
		p.Line("check reports the older snapshots until they are expired")
	case len(result.Files) > 0 && !result.DryRun:
		lost := text.Count(len(result.Files), "lost statistics file")
		p.Line("%s: dropped %s; `maintd analyze` makes statistics again", result.Table, lost)
	case len(result.Files) > 0:
		p.Line("%s: would drop %s, with %s", result.Table, files, rows)
	default:
		p.Line("%s: the newest snapshot misses no file", result.Table)
	}
}
