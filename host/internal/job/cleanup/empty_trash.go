package cleanup

import (
	"context"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/trash"
)

const emptyTrashJob = "empty-trash"

// EmptyTrashJob defines empty-trash.
var EmptyTrashJob = job.Define(job.Definition{
	Name: emptyTrashJob, Kind: job.Local, Deletes: true,
	Summary: "Delete a table's trash now; nothing in it can be restored afterwards",
	Example: "  maintd empty-trash lake.shop.orders --dry-run",
}, EmptyTrash)

// EmptyTrashResult is what left the trash for good, or in a dry run would.
type EmptyTrashResult struct {
	Table   string    `json:"table"`
	DryRun  bool      `json:"dry_run"`
	Runs    []string  `json:"runs"`
	Files   int       `json:"files_deleted"`
	Bytes   int64     `json:"bytes_deleted"`
	Skipped job.Skips `json:"skipped"`
}

// EmptyTrash purges every run now, whatever its grace period, and needs no free space.
// With an error of class fault.Partial, it returns a result too.
func EmptyTrash(ctx context.Context, run *job.Run, options job.WithDryRun) (*EmptyTrashResult, error) {
	target, dryRun := run.Target, options.DryRun
	if t := asFormatTable(target); t != nil {
		return emptyOverwrites(ctx, target, t, dryRun)
	}
	ctx, save := withCache(ctx, run)
	defer save()
	var cleanup Cleanup
	c, err := newCleaner(ctx, run, emptyTrashJob, RemovalOptions{WithDryRun: options, Parallelism: defaultCleanupParallelism}, &cleanup)
	if err != nil {
		return nil, err
	}
	e := &emptier{cleaner: c, purged: []string{}}
	err = e.empty(ctx)
	result := &EmptyTrashResult{target.Name, dryRun, e.purged, cleanup.Purged.Files, cleanup.Purged.Bytes, cleanup.Skipped}
	return result.withError(err)
}

// withError returns a result beside an error only if something was deleted.
func (r *EmptyTrashResult) withError(err error) (*EmptyTrashResult, error) {
	switch {
	case err == nil:
		return r, nil
	case r.DryRun || !r.Changed():
		return nil, err
	default:
		return r, fault.Errorf(fault.Partial, "only part of the trash was emptied: %w", err)
	}
}

type emptier struct {
	*cleaner
	purged []string
}

// empty begins with the finished runs, which makes the room to finish the others.
func (e *emptier) empty(ctx context.Context) error {
	entries, err := e.trash.Entries(ctx)
	if err != nil {
		return err
	}
	var finished, interrupted []trash.Entry
	for _, entry := range entries {
		if entry.Due.IsZero() {
			interrupted = append(interrupted, entry)
		} else {
			finished = append(finished, entry)
		}
	}
	if err := e.purgeNow(ctx, finished); err != nil {
		return err
	}
	if err := e.resume(ctx, interrupted); err != nil {
		return err
	}
	return e.purgeNow(ctx, interrupted)
}

func (e *emptier) purgeNow(ctx context.Context, entries []trash.Entry) error {
	rescuer := &purgeRescuer{cleaner: e.cleaner}
	for _, entry := range entries {
		if err := e.withRun(ctx, entry.ID, func(run *trash.Run) error { return e.purgeOne(ctx, run, rescuer) }); err != nil {
			return fmt.Errorf("purging run %s: %w", entry.ID, err)
		}
	}
	return nil
}

func (e *emptier) purgeOne(ctx context.Context, run *trash.Run, rescuer *purgeRescuer) error {
	if e.result.DryRun {
		e.countAsPurged(run)
		e.purged = append(e.purged, run.ID)
		return nil
	}
	if run.MayHoldNeededFiles() {
		if err := rescuer.putBackNeeded(ctx, run); err != nil {
			return err
		}
	}
	before := e.result.Purged.Runs
	err := e.purgeRun(ctx, run)
	if e.result.Purged.Runs > before {
		e.purged = append(e.purged, run.ID)
	}
	return err
}

// Changed implements job.Result.
func (r *EmptyTrashResult) Changed() bool { return r.Files+len(r.Runs) > 0 }

// Describe implements job.Result.
func (r *EmptyTrashResult) Describe(p *page.Page) {
	runs, files, size := text.Count(len(r.Runs), "run"), text.Count(r.Files, "file"), text.Size(r.Bytes)
	switch {
	case !r.Changed():
		p.Line("%s: nothing to delete", r.Table)
	case r.DryRun:
		p.Line("%s: would delete %s from the trash: %s (%s)", r.Table, runs, files, size)
	default:
		p.Line("%s: deleted %s from the trash: %s (%s)", r.Table, runs, files, size)
	}
	r.Skipped.ListFiles(p)
}
