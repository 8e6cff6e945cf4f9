package job

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"maintd/host/internal/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
	"maintd/host/internal/trash"
)

// DropRequest says on which branch to give up missing files.
type DropRequest struct {
	Branch string
	DryRun bool
}

// DropResult is what a table lost.
type DropResult struct {
	Table       string        `json:"table"`
	DryRun      bool          `json:"dry_run"`
	SnapshotIDs []string      `json:"snapshot_ids"` // empty without a commit
	Files       []DroppedFile `json:"files"`
	Rows        Figure        `json:"rows_dropped"`
}

// DroppedFile is a file that is not found.
type DroppedFile struct {
	Path   string `json:"path"`
	Size   Figure `json:"size"`
	Reason string `json:"reason"`
}

// DropMissing commits a snapshot without the files that are not found. It refuses while
// the trash has any of them.
func (r *Runner) DropMissing(ctx context.Context, target Target, request DropRequest) (*DropResult, error) {
	t, ok := target.Table.(table.Checkable)
	if !ok {
		return nil, refuseFormatTable(target, "check")
	}
	options := table.DropOptions{Branch: request.Branch, DryRun: true, Origin: r.origin()}
	dropped, err := t.DropMissing(ctx, options)
	if err != nil {
		return nil, err
	}
	missing := make([]string, len(dropped.Files))
	for i, file := range dropped.Files {
		missing[i] = file.Location
	}
	runs, err := findInTrash(ctx, target, missing)
	if err != nil {
		return nil, err
	}
	for _, location := range missing {
		if id := runs[location]; id != "" {
			return nil, fmt.Errorf("nothing was dropped, as %s is in the trash; `maintd restore %s --run %s` brings it back", location, target.Name, id)
		}
	}
	if options.DryRun = request.DryRun; !request.DryRun {
		if dropped, err = t.DropMissing(ctx, options); err != nil {
			return nil, err
		}
	}
	result := &DropResult{Table: target.Name, DryRun: request.DryRun, SnapshotIDs: []string{}, Files: []DroppedFile{}, Rows: Figure(dropped.Rows)}
	for _, file := range dropped.Files {
		result.Files = append(result.Files, DroppedFile{file.Location, Figure(file.Size), string(file.Kind) + ": not found"})
	}
	if dropped.Committed {
		result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(dropped.SnapshotID, 10))
		r.Log.Warn("missing files dropped", "table", target.Name, "snapshot", dropped.SnapshotID, "files", len(result.Files), "rows", result.Rows.String())
	}
	return result, nil
}

// findInTrash returns, for those of the files that the trash has, the newest run that does.
func findInTrash(ctx context.Context, target Target, locations []string) (map[string]string, error) {
	if len(locations) == 0 {
		return nil, nil
	}
	_, bin, err := openTrash(ctx, target, "check")
	if err != nil {
		return nil, err
	}
	runs, _, err := bin.Runs(ctx)
	if err != nil {
		return nil, err
	}
	wanted, spelled, found := reach.NewSet(), map[string]string{}, map[string]string{}
	inFolder := func(location string) string {
		return store.Canonical(store.Parent(location)) + location[len(store.Parent(location)):]
	}
	for _, location := range locations {
		wanted.Add(location)
		spelled[inFolder(location)] = location
	}
	for _, run := range runs {
		if run.Purging {
			continue
		}
		err := run.Holds(ctx, func(item trash.Item) bool { return wanted.Judge(item.Location) == reach.Live }, func(item trash.Item) {
			found[spelled[inFolder(item.Location)]] = run.ID
		})
		if err != nil && !errors.Is(err, trash.ErrDamaged) {
			return nil, err
		}
	}
	return found, nil
}
