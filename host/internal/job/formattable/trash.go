package formattable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	loadJob    = "load"
	restoreJob = "restore"

	undoVersion = 1
	// abandonedAfter is when a run that never ended starts its grace period.
	abandonedAfter = 24 * time.Hour
)

// overwrite is the undo data of a run that replaced the files of some partitions. A load
// that was interrupted has several runs with one ID.
type overwrite struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Undoes is the ID of the overwrite that a restore took back.
	Undoes     string            `json:"undoes,omitempty"`
	Partitions []formerPartition `json:"partitions"`
}

// formerPartition is a partition as it was before an overwrite.
type formerPartition struct {
	Spec       table.PartitionSpec `json:"spec"`
	Registered bool                `json:"registered"`
	// Location is set if it had a custom one.
	Location string `json:"location,omitempty"`
	// Added are the files that the overwrite brought, by their paths in the table.
	Added []string `json:"added"`
}

// tableTrash is the trash of a format table.
type tableTrash struct {
	*trash.Trash
	roots *reach.Roots
}

func (t *Table) openTrash() tableTrash {
	roots := reach.NewRoots([]table.Root{{Location: t.Location}})
	return tableTrash{trash.Open(t.Store, roots, loadParallelism), roots}
}

// Trash holds what overwrites have replaced.
func (t *Table) Trash() *trash.Trash { return t.openTrash().Trash }

// list fails if the trash could not give one of the files back.
func (t tableTrash) list(files []File) (*trash.List, error) {
	list := &trash.List{}
	for _, file := range files {
		place, isInside := t.roots.Find(file.Location)
		if !isInside || store.IsLink(file.Location) {
			return nil, fault.Unsupportedf("%s is a link, lies behind one or has a name that is not UTF-8, so the trash cannot keep it; add --no-trash to delete it for good", file.Location)
		}
		list.Add(trash.File{Place: place, Size: file.Size})
	}
	return list, nil
}

func (t tableTrash) begin(ctx context.Context, plan trash.Plan, files []File, undo overwrite) (_ *trash.Run, err error) {
	if plan.Files, err = t.list(files); err != nil {
		return nil, err
	}
	undo.Version = undoVersion
	if plan.Undo, err = json.Marshal(undo); err != nil {
		return nil, err
	}
	return t.Begin(ctx, plan)
}

// moveAll fails if even one file stays, as readers would go on seeing its rows.
func moveAll(ctx context.Context, run *trash.Run) error {
	var moved trash.Tally
	if err := run.Sweep(ctx, func(trash.Item) bool { return true }, &moved, func(int64) {}); err != nil {
		return err
	}
	if len(moved.Refused) > 0 {
		return fmt.Errorf("a file cannot be moved to the trash; lift its lock, or if it is archived, add --no-trash: %w", moved.Refused[0].Err)
	}
	run.Snapshots = 0
	return run.Finish(ctx)
}

// undoOf returns nil for a run that ended before it could move anything.
func undoOf(ctx context.Context, run *trash.Run) (*overwrite, error) {
	stored, err := run.Undo(ctx)
	if stored == nil || err != nil {
		return nil, err
	}
	undo := &overwrite{}
	if json.Unmarshal(stored, undo) != nil || undo.Version != undoVersion {
		return nil, fmt.Errorf("the undo data of run %s: %w", run.ID, trash.ErrDamaged)
	}
	return undo, nil
}

// Purged is what left the trash for good.
type Purged struct {
	Runs  []string
	Files int
	Bytes int64
	// Damaged are runs whose records cannot be used, and Refused files that must stay.
	Damaged []string
	Refused []trash.Refusal
}

// PurgeOptions steer PurgeTrash.
type PurgeOptions struct {
	// Now purges the runs whose grace period is not over too.
	Now    bool
	DryRun bool
}

// PurgeTrash deletes the runs that are due. Unlike a table with snapshots, a format table
// cannot come to need a file again that has left its directory.
func (t *Table) PurgeTrash(ctx context.Context, options PurgeOptions) (purged Purged, _ error) {
	bin := t.Trash()
	entries, err := bin.Entries(ctx)
	if err != nil {
		return purged, err
	}
	for _, entry := range entries {
		if !options.Now && entry.Due.After(time.Now()) {
			continue
		}
		run, err := bin.Load(ctx, entry.ID)
		if err == nil {
			err = purged.purge(ctx, run, options)
		}
		if errors.Is(err, trash.ErrDamaged) {
			purged.Damaged = append(purged.Damaged, entry.ID)
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return purged, fmt.Errorf("purging run %s: %w", entry.ID, err)
		}
	}
	return purged, nil
}

func (p *Purged) purge(ctx context.Context, run *trash.Run, options PurgeOptions) error {
	switch {
	case run.Job != loadJob && run.Job != restoreJob:
		return nil // It is of a table with snapshots that has had this folder.
	case options.Now || run.Purging:
	case run.Finished.IsZero() && time.Since(run.Started) > abandonedAfter && !options.DryRun:
		return run.Finish(ctx)
	case run.Finished.IsZero() || run.PurgeAfter.After(time.Now()):
		return nil
	}
	var tally trash.Tally
	var err error
	if options.DryRun {
		tally.Files, tally.Bytes = int(max(run.Files, 0)), max(run.Bytes, 0)
	} else {
		err = run.Purge(ctx, &tally)
	}
	if err == nil && len(tally.Refused) == 0 {
		p.Runs = append(p.Runs, run.ID)
	}
	p.Files += tally.Files
	p.Bytes += tally.Bytes
	p.Refused = append(p.Refused, tally.Refused...)
	return err
}
