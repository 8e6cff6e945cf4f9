package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// RestoreJob defines restore.
var RestoreJob = job.Define(job.Definition{
	Name: "restore", Kind: job.Local,
	Summary: "Undo a clean-up or an overwriting load from the trash",
	Example: `  maintd restore lake.shop.orders --list
  maintd restore lake.shop.orders --run 20261010T031500Z-k3qzv7ab`,
}, func(ctx context.Context, run *job.Run, options RestoreOptions) (job.Result, error) {
	if options.List {
		return ListTrash(ctx, run.Target)
	}
	return Restore(ctx, run, options.RunID)
})

// RestoreOptions choose between listing the runs and undoing one.
type RestoreOptions struct {
	List  bool   `option:"list" rule:"-" help:"show the runs in the trash"`
	RunID string `option:"run" rule:"-" value:"ID" help:"undo this run; an expiry takes the later ones with it"`
}

// Validate implements option.Validator.
func (o RestoreOptions) Validate() error {
	if o.List == (o.RunID != "") {
		return fault.Usagef("restore takes either --list or --run ID")
	}
	return nil
}

// TrashList is the runs in a table's trash, oldest first.
type TrashList struct {
	job.ReadOnly
	Table   string     `json:"table"`
	Runs    []TrashRun `json:"runs"`
	Skipped job.Skips  `json:"skipped"`
}

// TrashRun is one of them.
type TrashRun struct {
	ID  string `json:"run_id"`
	Job string `json:"job"`
	// State is unfinished, finished, restored or purging.
	State      string     `json:"state"`
	Started    time.Time  `json:"started"`
	PurgeAfter *time.Time `json:"purge_after"`
	Snapshots  job.Figure `json:"snapshots"`
	Files      job.Figure `json:"files"`
	Bytes      job.Figure `json:"bytes"`
}

// RestoreResult is what came back.
type RestoreResult struct {
	Table string `json:"table"`
	RunID string `json:"run_id"`
	// Runs are those that were undone, newest first.
	Runs      []string `json:"runs"`
	Files     int      `json:"files_restored"`
	Snapshots int      `json:"snapshots_restored"`
	// Register, if the catalog cannot take snapshots back, is a metadata file that has them.
	Register string `json:"register,omitempty"`
	Why      string `json:"why,omitempty"`
	// RemovalRunID, after a load was undone, is the run that holds the load's own files.
	RemovalRunID string `json:"removal_run_id,omitempty"`
}

// openTrash is for jobs that delete nothing, and so work where deleting is forbidden.
func openTrash(ctx context.Context, target job.Target, jobName string) (table.Cleanable, *trash.Trash, error) {
	t, err := cleanable(target, jobName)
	if err != nil {
		return nil, nil, err
	}
	roots := []table.Root{{Location: target.Table.Location()}}
	if orphanScope, err := t.OrphanScope(ctx); err == nil {
		roots = orphanScope.Roots()
	} else if fault.ClassOf(err) == fault.Failed {
		return nil, nil, err
	}
	return t, trash.Open(target.Table.Store(), reach.NewRoots(roots), defaultCleanupParallelism), nil
}

// ListTrash only reads.
func ListTrash(ctx context.Context, target job.Target) (_ *TrashList, err error) {
	var bin *trash.Trash
	if t := asFormatTable(target); t != nil {
		bin = t.Trash()
	} else if _, bin, err = openTrash(ctx, target, "restore"); err != nil {
		return nil, err
	}
	runs, damaged, err := bin.Runs(ctx)
	if err != nil {
		return nil, err
	}
	list := &TrashList{Table: target.Name, Runs: []TrashRun{}, Skipped: job.Skips{}}
	if len(damaged) > 0 {
		list.Skipped.Note(skipDamaged, damaged...)
	}
	for _, run := range runs {
		entry := TrashRun{run.ID, run.Job, "finished", run.Started, &run.PurgeAfter, job.Figure(run.Snapshots), job.Figure(run.Files), job.Figure(run.Bytes)}
		switch {
		case run.Finished.IsZero():
			entry.State, entry.PurgeAfter = "unfinished", nil
		case run.Purging:
			entry.State = "purging"
		case !run.Restored.IsZero():
			entry.State = "restored"
		}
		list.Runs = append(list.Runs, entry)
	}
	return list, nil
}

// Restore undoes a run. It replaces no file, and can be repeated. With an error of class
// fault.Partial or fault.Unknown, it returns a result too.
func Restore(ctx context.Context, run *job.Run, id string) (*RestoreResult, error) {
	target := run.Target
	if t := asFormatTable(target); t != nil {
		return restoreOverwrite(ctx, run.Log, target, t, id)
	}
	t, bin, err := openTrash(ctx, target, "restore")
	if err != nil {
		return nil, err
	}
	runs, err := runsToUndo(ctx, target, bin, id)
	if err != nil {
		return nil, err
	}
	result := &RestoreResult{Table: target.Name, RunID: id, Runs: []string{}}
	switch err := restore(ctx, t, runs, result); {
	case err == nil:
		run.Log.Info("restored", "table", target.Name, "run", id, "files", result.Files, "snapshots", result.Snapshots)
		return result, nil
	case fault.ClassOf(err) == fault.Unknown:
		return result, err
	case result.Files+result.Snapshots > 0:
		return result, fault.Errorf(fault.Partial, "only part of the run is back: %w", err)
	default:
		return nil, err
	}
}

func restorableRun(ctx context.Context, target job.Target, bin *trash.Trash, id string) (*trash.Run, error) {
	asked, err := bin.Load(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fault.Usagef("the trash of %s has no run %s; it may have been purged, and `maintd restore TABLE --list` shows those left", target.Name, id)
	case err != nil:
		return nil, err
	case asked.NoTrash || asked.Purging:
		return nil, fault.Usagef("run %s cannot be restored: its files are being deleted for good", id)
	}
	return asked, nil
}

// runsToUndo returns a run and, for an expiry, those that ended after it began: its
// snapshots need their files too. The newest comes first.
func runsToUndo(ctx context.Context, target job.Target, bin *trash.Trash, id string) ([]*trash.Run, error) {
	asked, err := restorableRun(ctx, target, bin, id)
	if err != nil {
		return nil, err
	} else if asked.Job != expireJob {
		return []*trash.Run{asked}, nil
	}
	runs, _, err := bin.Runs(ctx)
	runs = slices.DeleteFunc(runs, func(run *trash.Run) bool {
		earlier := run.Started.Before(asked.Started) && !run.Finished.IsZero() && run.Finished.Before(asked.Started)
		return run.Job != expireJob || run.TableID != asked.TableID || run.NoTrash || run.Purging || earlier || !slices.Equal(run.Roots[:1], asked.Roots[:1]) && !run.IsOf(target.Name)
	})
	slices.Reverse(runs)
	return runs, err
}

func restore(ctx context.Context, t table.Cleanable, runs []*trash.Run, result *RestoreResult) error {
	for _, run := range runs {
		// Either keeps a purge away, and an unfinished run from being carried on.
		keep := run.Keep
		if run.Finished.IsZero() {
			keep = run.Finish
		}
		if err := keep(ctx); err != nil {
			return err
		} else if err := run.PutBack(ctx, everyItem, func(trash.Item) { result.Files++ }); err != nil {
			return err
		}
	}
	putBack := func(ctx context.Context, location string) (err error) {
		for _, run := range runs {
			err = run.PutBackDiscarded(ctx, location)
			switch {
			case err == nil:
				result.Files++
				return nil
			case errors.Is(err, store.ErrExists):
				return nil
			case !errors.Is(err, store.ErrNotFound):
				return err
			}
		}
		return err
	}
	// The run that was asked for may need no more of the others than their files.
	var others error
	for _, run := range runs {
		if err := revive(ctx, t, run, putBack, result); err != nil {
			err = fmt.Errorf("run %s: %w", run.ID, err)
			if run.ID == result.RunID || fault.ClassOf(err) == fault.Unknown {
				return errors.Join(err, others)
			}
			others = errors.Join(others, err)
			continue
		}
		run.Restored, result.Runs = time.Now().UTC(), append(result.Runs, run.ID)
		if err := run.Save(ctx); err != nil {
			return err
		}
	}
	if others != nil {
		result.Why = strings.TrimPrefix(result.Why+"; other runs were not wholly undone: "+others.Error(), "; ")
	}
	return nil
}

func revive(ctx context.Context, t table.Cleanable, run *trash.Run, putBack func(context.Context, string) error, result *RestoreResult) error {
	// Orphans need nothing but themselves, and another run may have taken some first.
	lost, outside, err := run.Lost(ctx, func(trash.Item) bool { return run.Job == expireJob }, 1)
	switch {
	case err != nil:
		return err
	case outside > 0:
		return fmt.Errorf("%s cannot come back, as the table does not count their folder as its own; set its data path and gc.enabled as they were", text.Count(outside, "file"))
	case len(lost) > 0:
		return fmt.Errorf("the snapshots stay expired, as %s is neither in place nor in the run's trash; if a later orphans run took it, restore that first", lost[0])
	case run.Job != expireJob:
		return nil
	}
	undo, err := run.Undo(ctx)
	if undo == nil || err != nil {
		return err
	}
	revival, err := t.RestoreSnapshots(ctx, undo, putBack)
	result.Snapshots += revival.Snapshots
	result.Register, result.Why = cmp.Or(revival.Register, result.Register), cmp.Or(revival.Why, result.Why)
	return err
}

// Changed implements job.Result.
func (result *RestoreResult) Changed() bool { return result.Files+result.Snapshots > 0 }

// Describe implements job.Result.
func (result *RestoreResult) Describe(p *page.Page) {
	p.Line("%s: restored %s and %s", result.Table, text.Count(result.Files, "file"), text.Count(result.Snapshots, "snapshot"))
	if len(result.Runs) > 1 {
		p.Line("from the runs %s", strings.Join(result.Runs, ", "))
	}
	if result.RemovalRunID != "" {
		p.Line("the files that had replaced them are in the trash; to undo: maintd restore %s --run %s", result.Table, result.RemovalRunID)
	}
	if result.Why != "" {
		p.Line("%s", result.Why)
	}
	if result.Register != "" {
		p.Line("metadata file to register: %s", result.Register)
	}
	if result.Snapshots > 0 {
		p.Line("the next expiry takes them again, unless they are tagged or the retention is raised")
	}
}

// Describe implements job.Result.
func (list *TrashList) Describe(p *page.Page) {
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
		p.Line("%s: nothing to restore", list.Table)
	} else {
		page.AlignRight(header, rows, 3, 4, 5)
		p.Table(header, rows)
	}
	list.Skipped.ListFiles(p)
}
