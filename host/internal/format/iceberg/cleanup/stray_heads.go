package cleanup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// A stray head is a metadata file that ends a history which our catalog does not know.
// It is either current under another name, in a catalog that maintd cannot see, or left
// by a writer that lost a race and did not tidy up. Nothing tells the two apart, so the
// file stays with all that it refers to.

// versionIndex has a table's metadata files by the number in their names. Two histories
// number their files alike, so a fork shows without reading any.
type versionIndex struct {
	listed map[int64][]folderEntry
	// names has the logged files too, which a writer may have deleted.
	names map[int64]map[string]bool
}

func newVersionIndex(listed []folderEntry, current *meta.Table) versionIndex {
	index := versionIndex{listed: map[int64][]folderEntry{}, names: map[int64]map[string]bool{}}
	add := func(name string) int64 {
		version := meta.Version(name)
		if index.names[version] == nil {
			index.names[version] = map[string]bool{}
		}
		index.names[version][name] = true
		return version
	}
	for name := range namesOf(versionsOf(current)) {
		add(name)
	}
	for _, f := range listed {
		version := add(f.Name)
		index.listed[version] = append(index.listed[version], f)
	}
	delete(index.names, -1)
	return index
}

// suspects returns the unlogged files that share their number, and those that end a run of
// numbers in which one is shared.
func (index versionIndex) suspects(current *meta.Table) (suspects []folderEntry) {
	isFolderTable := meta.FolderVersion(current.File) >= 0
	forked := false
	for _, version := range slices.Sorted(maps.Keys(index.names)) {
		isShared, endsRun := len(index.names[version]) > 1, index.names[version+1] == nil
		forked = forked || isShared
		for _, f := range unlogged(index.listed[version], current) {
			// A catalog that takes a folder's table over counts from 0 again.
			isFromCatalog := isFolderTable && meta.FolderVersion(f.Name) < 0
			if isShared || endsRun && forked || isFromCatalog {
				suspects = append(suspects, f)
			}
		}
		forked = forked && !endsRun
	}
	return suspects
}

// reachStrayHeads visits what the stray heads need, besides the snapshots that were walked.
func (cl *Cleaner) reachStrayHeads(ctx context.Context, listed []folderEntry, current *meta.Table, isWalked func(id int64) bool,
	w *scan.Walk, visit table.Visitor,
) error {
	index := newVersionIndex(listed, current)
	for _, suspect := range index.suspects(current) {
		stray, err := cl.strayHead(ctx, suspect, index, current)
		if err != nil {
			return err
		}
		if stray == nil {
			continue
		}
		if err := visit(table.Reference{Location: stray.File, Kind: table.StrayHead, Size: suspect.Size}); err != nil {
			return err
		}
		// Our own files with its numbers stay too, or the next run would see no fork.
		for _, version := range versionsOf(stray) {
			for _, f := range index.listed[meta.Version(version.File)] {
				if err := visit(table.Reference{Location: f.location(), Kind: scan.KindMetadata, Size: f.Size}); err != nil {
					return err
				}
			}
		}
		if err := scan.EachStatistics(stray, func(int64) bool { return true }, visit); err != nil {
			return err
		}
		if err := w.Snapshots(ctx, stray.SnapshotsWhere(func(id int64) bool { return !isWalked(id) })); err != nil {
			return err
		}
	}
	return nil
}

// strayHead returns a file's metadata if it has a change that no other metadata file has.
func (cl *Cleaner) strayHead(ctx context.Context, f folderEntry, index versionIndex, current *meta.Table) (*meta.Table, error) {
	if _, cleared := cl.notStray.Load(f.location()); cleared {
		return nil, nil
	}
	suspect, err := cl.readVersion(ctx, f, current)
	if suspect == nil {
		return nil, err
	}
	isStray, err := cl.endsAHistory(ctx, suspect, index, current)
	switch {
	case err != nil:
		return nil, err
	case isStray:
		return suspect, nil
	default:
		cl.notStray.Store(f.location(), true)
		return nil, nil
	}
}

func (cl *Cleaner) endsAHistory(ctx context.Context, suspect *meta.Table, index versionIndex, current *meta.Table) (bool, error) {
	newest := newestWritten(suspect)
	hasLoneSnapshot := newest != nil && current.Snapshot(newest.ID) == nil && newest.ManifestList != ""
	if hasLoneSnapshot {
		// Java deletes the list of an attempt that lost, and an expiry that of an old snapshot.
		_, err := cl.source.Store().Stat(ctx, newest.ManifestList)
		if errors.Is(err, store.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	hasLoneDefinition := !sameDefinition(suspect, current)
	name, version := path.Base(suspect.File), meta.Version(suspect.File)
	for _, f := range slices.Concat(index.listed[version+1], index.listed[version]) {
		if f.Name == name || !hasLoneSnapshot && !hasLoneDefinition {
			continue
		}
		other, err := cl.readVersion(ctx, f, current)
		switch {
		case err != nil:
			return false, err
		case other == nil:
			continue
		case namesOf(other.Log)[name]:
			return false, nil
		}
		hasLoneSnapshot = hasLoneSnapshot && other.Snapshot(newest.ID) == nil
		hasLoneDefinition = hasLoneDefinition && !sameDefinition(suspect, other)
	}
	return hasLoneSnapshot || hasLoneDefinition, nil
}

// newestWritten passes over maintd's snapshots: a commit of ours that was killed leaves a
// metadata file too, and holds no rows of its own.
func newestWritten(t *meta.Table) *meta.Snapshot {
	written := slices.DeleteFunc(slices.Clone(t.Snapshots), func(s *meta.Snapshot) bool { return s.Summary["engine-name"] == "maintd" })
	if len(written) == 0 {
		return nil
	}
	return slices.MaxFunc(written, func(a, b *meta.Snapshot) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
	})
}

// sameDefinition is false if an ALTER TABLE lies between two versions. An expiry or new
// statistics, which can lose a race and leave their file behind, do not count.
func sameDefinition(a, b *meta.Table) bool {
	first, firstErr := a.Layout()
	second, secondErr := b.Layout()
	sameSchema := firstErr != nil || secondErr != nil || first.Schema.ID == second.Schema.ID
	hasNewRef := slices.ContainsFunc(slices.Collect(maps.Keys(a.Refs)), func(ref string) bool { return b.Head(ref) == nil })
	return sameSchema && a.DefaultSpecID == b.DefaultSpecID && maps.Equal(a.Properties, b.Properties) && !hasNewRef
}
