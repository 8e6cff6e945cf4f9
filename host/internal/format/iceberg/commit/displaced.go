package commit

import (
	"context"
	"path"
	"slices"
	"time"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

const (
	deleteAfterCommitProperty = "write.metadata.delete-after-commit.enabled"
	displacedTimeout          = time.Minute
	parallelDeletes           = 16
)

// publish is Catalog.Commit, and then deletes the metadata files that the table no longer wants.
func (cm *Committer) publish(ctx context.Context, base *meta.Table, change meta.Change) error {
	if err := cm.catalog.Commit(ctx, base, change); err != nil {
		return err
	}
	// A catalog that edits the metadata deletes them itself. Without gc, others may use any of the files.
	if !base.Properties.Bool(deleteAfterCommitProperty, false) || !base.Properties.Bool("gc.enabled", true) || cm.catalog.Rebases() {
		return nil
	}
	ctx, cancel := context.WithTimeout(stall.WithoutWaiting(context.WithoutCancel(ctx)), displacedTimeout)
	defer cancel()
	if err := cm.deleteDisplaced(ctx, base); err != nil {
		cm.source.Log.Warn("could not delete the metadata files that left the log; `maintd orphans` removes them",
			"table", cm.source.Location(), "error", err)
	}
	return nil
}

// deleteDisplaced deletes the metadata files that a commit on base has pushed out of the log.
func (cm *Committer) deleteDisplaced(ctx context.Context, base *meta.Table) error {
	displaced, kept, err := base.SplitLog()
	if err != nil || len(displaced) == 0 {
		return err
	}
	dir := cm.source.MetadataDir(base)
	var hint int64
	if slices.ContainsFunc(displaced, func(file string) bool { return meta.FolderVersion(file) >= 0 }) {
		if hint, err = meta.Hint(ctx, cm.source.Store(), dir); err != nil {
			return err
		}
	}
	isKept := map[string]bool{}
	for _, file := range kept {
		isKept[path.Base(file)] = true
	}
	var files []store.Removal
	for _, file := range displaced {
		// A log may name anything, such as the files of the table that this one was copied from.
		isOurs := meta.IsMetadata(file) && store.Canonical(store.Parent(file)) == store.Canonical(dir)
		// Readers of a folder search forward from the hint, which a commit may fail to advance.
		isSearched := hint >= 0 && meta.FolderVersion(file) >= hint
		if isOurs && !isSearched && !isKept[path.Base(file)] {
			files = append(files, store.Removal{Location: file})
		}
	}
	return store.RemoveAll(ctx, cm.source.Store(), parallelDeletes, files, func(_ store.Removal, err error) error { return err })
}
