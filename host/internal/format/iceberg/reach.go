package iceberg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// pendingName matches the manifests in which a Flink checkpoint keeps the files that it
// has yet to commit: JOB-OPERATOR-SUBTASK-ATTEMPT-CHECKPOINT-COUNT[-SUFFIX].avro.
var pendingName = regexp.MustCompile(`-\d{5,}-\d+-\d+-\d{5,}(?:-.+)?\.avro$`)

func (h *handle) Reach(ctx context.Context, visit table.Visitor) error {
	return h.reach(ctx, nil, visit)
}

// reach supposes that the given snapshots have expired.
func (h *handle) reach(ctx context.Context, without map[int64]bool, visit table.Visitor) error {
	first, err := h.loadPlain(ctx)
	if err != nil {
		return err
	}
	listed, err := h.listMetadata(ctx, first)
	if err != nil {
		return err
	}
	// Flink deletes a pending manifest after its commit. So one that is gone by now is
	// in the metadata that is loaded next.
	if err := h.reachUnnamed(ctx, listed, visit); err != nil {
		return err
	}
	current, err := h.loadPlain(ctx)
	if err != nil {
		return err
	}
	for _, file := range versionsOf(current) {
		if err := visit(table.Reference{Location: file.File, Kind: kindMetadata, Size: table.Unknown}); err != nil {
			return err
		}
	}
	stays := func(id int64) bool { return !without[id] }
	if err := eachStatistics(current, stays, visit); err != nil {
		return err
	}
	w := h.newWalk().visiting(visit)
	w.onFailure = h.explainLoss
	if err := w.snapshots(ctx, snapshotsWhere(current, stays)); err != nil {
		return err
	}

	// Whoever lost a race has removed its manifests again.
	w.onFailure = h.passOverLoss
	isWalked := func(id int64) bool { return current.Snapshot(id) != nil && stays(id) }
	if err := h.reachStrayHeads(ctx, listed, current, isWalked, w, visit); err != nil {
		return err
	}
	return h.eachSuccessor(ctx, listed, current, func(next *meta.Table) error {
		if err := visit(table.Reference{Location: next.File, Kind: kindMetadata, Size: int64(len(next.Stored))}); err != nil {
			return err
		}
		if err := eachStatistics(next, stays, visit); err != nil {
			return err
		}
		return w.snapshots(ctx, snapshotsWhere(next, func(id int64) bool { return current.Snapshot(id) == nil }))
	})
}

// loadPlain refuses a table whose manifests may be encrypted.
func (h *handle) loadPlain(ctx context.Context) (*meta.Table, error) {
	current, err := h.pointer.Load(ctx)
	if err == nil && current.IsEncrypted() {
		return nil, fault.Unsupportedf("Iceberg tables with encryption cannot be cleaned or checked, as their manifests cannot be read")
	}
	return current, err
}

// reachUnnamed visits the files that are needed though no metadata names them.
func (h *handle) reachUnnamed(ctx context.Context, listed []folderEntry, visit table.Visitor) error {
	var pending []*walked
	for _, f := range listed {
		reference := table.Reference{Location: f.location(), Kind: kindHint, Size: f.Size}
		if f.Name != catalog.HintName {
			if !pendingName.MatchString(f.Name) {
				continue
			}
			reference.Kind = kindPending
			pending = append(pending, &walked{File: &manifest.File{Location: reference.Location, Length: f.Size}})
		}
		if err := visit(reference); err != nil {
			return err
		}
	}
	// One that is cut short was never part of a checkpoint.
	w := h.newWalk().visiting(visit)
	w.onManifest, w.onFailure = nil, h.passOverLoss
	return w.manifests(ctx, pending)
}

// isLoss tells a file that is missing or damaged from storage that fails.
func isLoss(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, manifest.ErrDamaged)
}

func (h *handle) passOverLoss(_ context.Context, _ *meta.Snapshot, location string, err error) error {
	if !isLoss(err) {
		return err
	}
	if !errors.Is(err, store.ErrNotFound) {
		h.log.Warn("passing over a damaged file that no retained snapshot needs", "file", location, "error", err)
	}
	return nil
}

func (h *handle) explainLoss(ctx context.Context, owner *meta.Snapshot, _ string, cause error) error {
	if err := h.confirmLoss(ctx, owner, cause); err != nil {
		return err
	}
	return fmt.Errorf("the files of snapshot %d cannot all be known; `maintd check` shows the damage: %w", owner.ID, cause)
}

// errExpired marks a file that was lost because its snapshot was.
var errExpired = errors.New("it expired while its files were read")

// confirmLoss returns nil if a failure to read a snapshot's file means that the table is damaged.
func (h *handle) confirmLoss(ctx context.Context, owner *meta.Snapshot, cause error) error {
	if !isLoss(cause) {
		return cause
	}
	current, err := h.pointer.Load(ctx)
	switch {
	case err != nil:
		return err
	case current.Snapshot(owner.ID) == nil:
		return fault.Conflictf("snapshot %d: %w: %w", owner.ID, errExpired, cause)
	}
	if layout, err := current.Layout(); err == nil && errors.Is(cause, manifest.ErrDamaged) {
		for _, spec := range layout.Specs {
			if err := manifest.BlameFixed(spec, cause); fault.ClassOf(err) == fault.Unsupported {
				return err
			}
		}
	}
	return nil
}

// folderEntry is a file in one of the folders that hold a table's metadata.
type folderEntry struct {
	store.Entry
	dir string
}

func (f folderEntry) location() string { return store.Join(f.dir, f.Name) }

// metadataDirs are where the table's metadata and Flink's pending manifests may lie.
func (h *handle) metadataDirs(t *meta.Table) []string {
	return distinctFolders(store.Join(t.Location, "metadata"), h.pointer.MetadataDir(t), store.Parent(t.File), t.Properties["flink.manifests.location"])
}

func distinctFolders(folders ...string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(folders, func(folder string) bool {
		if folder == "" {
			return true
		}
		key := store.Canonical(folder)
		known := seen[key]
		seen[key] = true
		return known
	})
}

// listMetadata returns the metadata files, hints and pending manifests in those folders.
func (h *handle) listMetadata(ctx context.Context, t *meta.Table) (listed []folderEntry, err error) {
	for _, dir := range h.metadataDirs(t) {
		entries, err := h.store.List(ctx, dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if !e.IsDir && (e.Name == catalog.HintName || catalog.IsMetadata(e.Name) || pendingName.MatchString(e.Name)) {
				listed = append(listed, folderEntry{e, dir})
			}
		}
	}
	return listed, nil
}
