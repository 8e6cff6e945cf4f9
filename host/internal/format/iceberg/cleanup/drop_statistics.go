package cleanup

import (
	"context"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// dropLostStatistics takes the missing and damaged statistics files of all snapshots out of the
// metadata, and adds them to dropped. That needs no snapshot, and loses no row.
func (cl *Cleaner) dropLostStatistics(ctx context.Context, options table.DropOptions, dropped *table.Dropped) error {
	current, err := cl.source.Load(ctx)
	if err != nil {
		return err
	}
	missing, damaged, err := cl.findLostStatistics(ctx, current)
	if err != nil || len(missing)+len(damaged) == 0 {
		return err
	}
	if err := cl.committer.CheckWritable(ctx, current); err != nil {
		return err
	}
	if options.Approve != nil {
		if err := options.Approve(ctx, missing); err != nil {
			return err
		}
	}
	if !options.DryRun {
		lost := locationsOf(slices.Concat(missing, damaged), func(f table.Reference) string { return f.Location })
		inDoubt, err := cl.committer.UpdateMetadata(ctx, current, func(base *meta.Table) (*meta.Change, error) {
			return withoutStatistics(base, lost)
		})
		if inDoubt {
			return fault.Unknownf("the lost statistics files may or may not have been dropped; run it again: %w", err)
		} else if err != nil {
			return err
		}
	}
	dropped.Files, dropped.Damaged = append(dropped.Files, missing...), damaged
	return nil
}

func (cl *Cleaner) findLostStatistics(ctx context.Context, t *meta.Table) (missing, damaged []table.Reference, _ error) {
	var files []table.Reference
	err := scan.EachStatistics(t, func(id int64) bool { return t.Snapshot(id) != nil }, func(f table.Reference) error {
		files = append(files, f)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	stateOf := func(ctx context.Context, f table.Reference) (meta.StatisticsState, error) {
		_, state, err := meta.StatStatistics(ctx, cl.source.Store(), f.Location, f.Size)
		return state, err
	}
	states, err := parallel.Map(ctx, scan.ParallelReads, files, stateOf)
	for i, state := range states {
		switch state {
		case meta.StatisticsIntact:
		case meta.StatisticsMissing:
			missing = append(missing, files[i])
		case meta.StatisticsDamaged:
			damaged = append(damaged, files[i])
		}
	}
	return missing, damaged, err
}

// withoutStatistics returns nil if the table names none of the files any more.
func withoutStatistics(t *meta.Table, locations []string) (*meta.Change, error) {
	columns, partitions, err := t.StatisticsFiles()
	if err != nil {
		return nil, err
	}
	removal := &meta.RemoveStatistics{}
	for _, file := range columns {
		if slices.Contains(locations, file.Path) {
			removal.Columns = append(removal.Columns, file.SnapshotID)
		}
	}
	for _, file := range partitions {
		if slices.Contains(locations, file.Path) {
			removal.Partitions = append(removal.Partitions, file.SnapshotID)
		}
	}
	if len(removal.Columns)+len(removal.Partitions) == 0 {
		return nil, nil
	}
	return &meta.Change{RemoveStatistics: removal}, nil
}
