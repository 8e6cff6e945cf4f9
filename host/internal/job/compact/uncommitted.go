package compact

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// FindOutputs makes sure that a job's outputs are still there, just before its commit.
func FindOutputs(ctx context.Context, files store.Store, locations []string) error {
	const atOnce = 16
	return parallel.Each(ctx, atOnce, locations, func(ctx context.Context, location string) error {
		if _, err := files.Stat(ctx, location); err != nil {
			return fmt.Errorf("looking for an output: %w", err)
		}
		return nil
	})
}

// RemoveUncommitted removes the outputs in a dead job's Journal, and returns how
// many: all, or none if the table does not bear the journal out.
func RemoveUncommitted(ctx context.Context, h table.Handle, branch string, began time.Time, outputs []string) (int, error) {
	t, err := table.WithSnapshots(h)
	if err != nil {
		return 0, err
	}
	if sure, err := neverCommitted(ctx, t, branch, began, outputs); err != nil || !sure {
		return 0, err
	}
	locations := slices.Clone(outputs)
	for _, location := range outputs {
		parts, err := store.Unfinished(ctx, t.Store(), location)
		if err != nil {
			return 0, err
		}
		locations = append(locations, parts...)
	}
	return len(outputs), rewrite.Remove(ctx, t.Store(), locations)
}

// neverCommitted guards against a journal that was restored from a backup. The
// history must reach back to the job's start, since a tag can hold the files of an
// expired snapshot. One committed file speaks for all.
func neverCommitted(ctx context.Context, t table.Table, branch string, began time.Time, outputs []string) (bool, error) {
	const clockSkew = time.Minute
	history, err := t.Snapshots(ctx, branch, time.Time{})
	if err != nil || len(history) == 0 || history[0].Time.After(began) {
		return false, err
	}
	scans := []table.ScanOptions{{Branch: branch}}
	for _, snapshot := range history {
		if snapshot.IsCompaction() && snapshot.Time.After(began.Add(-clockSkew)) {
			scans = append(scans, table.ScanOptions{Branch: branch, SnapshotID: &snapshot.ID})
		}
	}
	// By name, which is unique, since a path has several spellings.
	listed := map[string]bool{}
	for _, location := range outputs {
		listed[path.Base(location)] = true
	}
	for _, options := range scans {
		scan, err := t.Scan(ctx, options)
		if err != nil {
			return false, err
		}
		for _, unit := range scan.Units() {
			if slices.ContainsFunc(unit.Files, func(file *table.File) bool { return listed[path.Base(file.Location)] }) {
				return false, nil
			}
		}
		if lister, ok := scan.(table.SideFileLister); ok { // which can be all that a job wrote
			names, err := lister.SideFiles(ctx)
			if err != nil || slices.ContainsFunc(names, func(name string) bool { return listed[name] }) {
				return false, err
			}
		}
	}
	return true, nil
}
