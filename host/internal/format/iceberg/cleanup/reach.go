package cleanup

import (
	"context"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// Reach implements table.Cleanable.
func (cl *Cleaner) Reach(ctx context.Context, visit table.Visitor) error {
	return cl.reach(ctx, nil, visit)
}

// reach visits the files that the table needs, as if the snapshots in without had expired.
func (cl *Cleaner) reach(ctx context.Context, without map[int64]bool, visit table.Visitor) error {
	first, err := cl.loadUnencrypted(ctx)
	if err != nil {
		return err
	}
	listed, err := cl.listMetadata(ctx, first)
	if err != nil {
		return err
	}
	// Flink deletes a pending manifest after its commit. So one that is gone by now is
	// in the metadata that is loaded next.
	if err := cl.reachUnnamed(ctx, listed, visit); err != nil {
		return err
	}
	current, err := cl.loadUnencrypted(ctx)
	if err != nil {
		return err
	}
	for _, file := range versionsOf(current) {
		if err := visit(table.Reference{Location: file.File, Kind: scan.KindMetadata, Size: table.Unknown}); err != nil {
			return err
		}
	}
	stays := func(id int64) bool { return !without[id] }
	if err := scan.EachStatistics(current, stays, visit); err != nil {
		return err
	}
	w := cl.scanner.NewWalk().WithVisitor(visit)
	w.OnFailure = cl.scanner.ExplainLoss
	if err := w.Snapshots(ctx, current.SnapshotsWhere(stays)); err != nil {
		return err
	}

	// A writer that lost a race may have removed its manifests again.
	w.OnFailure = cl.scanner.IgnoreLoss
	isWalked := func(id int64) bool { return current.Snapshot(id) != nil && stays(id) }
	if err := cl.reachStrayHeads(ctx, listed, current, isWalked, w, visit); err != nil {
		return err
	}
	return cl.eachSuccessor(ctx, listed, current, func(next *meta.Table) error {
		if err := visit(table.Reference{Location: next.File, Kind: scan.KindMetadata, Size: int64(len(next.Stored))}); err != nil {
			return err
		}
		if err := scan.EachStatistics(next, stays, visit); err != nil {
			return err
		}
		return w.Snapshots(ctx, next.SnapshotsWhere(func(id int64) bool { return current.Snapshot(id) == nil }))
	})
}

// reachUnnamed visits the files that are needed though no metadata names them.
func (cl *Cleaner) reachUnnamed(ctx context.Context, listed []folderEntry, visit table.Visitor) error {
	var pending []*scan.WalkedManifest
	for _, f := range listed {
		reference := table.Reference{Location: f.location(), Kind: scan.KindHint, Size: f.Size}
		if f.Name != meta.HintName {
			if !scan.FlinkPendingName.MatchString(f.Name) {
				continue
			}
			reference.Kind = scan.KindPending
			pending = append(pending, &scan.WalkedManifest{File: &manifest.File{Location: reference.Location, Length: f.Size}})
		}
		if err := visit(reference); err != nil {
			return err
		}
	}
	// A pending manifest that is cut short was never part of a checkpoint.
	w := cl.scanner.NewWalk().WithVisitor(visit)
	w.OnManifest, w.OnFailure = nil, cl.scanner.IgnoreLoss
	return w.Manifests(ctx, pending)
}

// folderEntry is a file in one of the folders that hold a table's metadata.
type folderEntry struct {
	store.Entry
	dir string
}

func (f folderEntry) location() string { return store.Join(f.dir, f.Name) }

// listMetadata returns the metadata files, hints and pending manifests in those folders. It also
// has the cache see the folders as they are now.
func (cl *Cleaner) listMetadata(ctx context.Context, t *meta.Table) (listed []folderEntry, err error) {
	for _, dir := range cl.source.MetadataDirs(t) {
		entries, err := cl.source.Store().List(ctx, dir)
		if err != nil {
			return nil, err
		}
		cache.Listed(ctx, dir, entries)
		for _, e := range entries {
			if !e.IsDir && (e.Name == meta.HintName || meta.IsMetadata(e.Name) || scan.FlinkPendingName.MatchString(e.Name)) {
				listed = append(listed, folderEntry{e, dir})
			}
		}
	}
	return listed, nil
}
