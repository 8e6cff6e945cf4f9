package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// dropping is the operation that takes what storage has lost out of a branch.
type dropping struct {
	table   *handle
	finder  *finder
	options table.DropOptions
	removal removal

	// The rest describes the snapshot that was surveyed last.
	surveyed      *meta.Snapshot
	lostManifests map[string]bool
	entries       doomed
	changes       summary
	dropped       table.Dropped
}

func (h *handle) DropMissing(ctx context.Context, options table.DropOptions) (table.Dropped, error) {
	s, err := h.startScan(ctx, table.ScanOptions{Branch: options.Branch})
	switch {
	case err != nil || s.snapshot == nil:
		return table.Dropped{}, err
	case s.metadata.IsEncrypted():
		return table.Dropped{}, fault.Unsupportedf("files cannot be dropped from Iceberg tables with encryption")
	case s.metadata.Refs[s.branch].Type != "branch":
		return table.Dropped{}, fault.Usagef("%q is a tag, and files can be dropped only from a branch", s.branch)
	}
	s.reader.Keep = keptManifestBytes
	if s.list, err = s.reader.List(ctx, s.snapshot); errors.Is(err, store.ErrNotFound) {
		if err := h.confirmLoss(ctx, s.snapshot, err); err != nil {
			return table.Dropped{}, err
		}
		return table.Dropped{}, fmt.Errorf("nothing says which files snapshot %d had; roll branch %q back to an earlier snapshot: %w", s.snapshot.ID, s.branch, err)
	} else if err != nil {
		return table.Dropped{}, err
	}
	d := &dropping{table: h, finder: newFinder(h.store), options: options}
	if err := d.survey(ctx, s); err != nil || d.dropped.IsEmpty() {
		return table.Dropped{}, err
	}
	if err := h.authorizeCommit(ctx, s.metadata); err != nil {
		return table.Dropped{}, err
	}
	if options.DryRun {
		return d.dropped, nil
	}
	id, err := h.commit(ctx, s.reader, s.metadata, s.branch, d)
	if errors.Is(err, errNothingToDo) {
		return table.Dropped{}, nil
	} else if err != nil {
		return table.Dropped{}, err
	}
	d.dropped.Committed, d.dropped.SnapshotID = true, id
	return d.dropped, nil
}

func (d *dropping) summary() summary { return d.changes }

func (d *dropping) apply(ctx context.Context, a *attempt) ([]*manifest.File, error) {
	if a.parent == nil {
		return nil, fault.Conflictf("branch %q was dropped meanwhile", a.branch)
	}
	if a.parent.ID != d.surveyed.ID {
		s := &scan{table: d.table, reader: a.reader, metadata: a.base, layout: a.layout, branch: a.branch, snapshot: a.parent, list: a.list}
		if err := d.survey(ctx, s); err != nil {
			return nil, err
		}
	}
	if d.dropped.IsEmpty() {
		return nil, errNothingToDo
	}
	remaining, err := d.removal.apply(ctx, a, d.entries)
	return slices.DeleteFunc(remaining, func(m *manifest.File) bool { return d.lostManifests[m.Location] }), err
}

// survey works out the snapshot that follows the scan's, whose list has been read.
func (d *dropping) survey(ctx context.Context, s *scan) (err error) {
	d.surveyed, d.entries, d.dropped = s.snapshot, doomed{}, table.Dropped{}
	d.changes = summary{operation: "delete", origin: d.options.Origin, holds: &summary{}}
	if d.lostManifests, err = d.finder.missing(ctx, locationsOf(s.list.Files, func(m *manifest.File) string { return m.Location })); err != nil {
		return err
	}
	// The new totals are counted afresh, which would hide that the list has lost manifests.
	err = d.table.verifyHead(ctx, s.metadata, s.snapshot, s.list)
	if d.dropped.Incomplete, err = d.options.Accepted(err, kindList); err != nil && !isLoss(err) {
		return err
	}
	readable := slices.DeleteFunc(slices.Clone(s.list.Files), func(m *manifest.File) bool { return d.lostManifests[m.Location] })
	files, err := s.readLive(ctx, readable, nil)
	if err != nil {
		return err
	}
	lost, err := d.finder.missing(ctx, slices.Concat(
		locationsOf(files, func(f *table.File) string { return f.Location }),
		locationsOf(s.deletes.all, func(f *deleteFile) string { return f.location })))
	if err != nil || len(lost)+len(d.lostManifests)+len(d.dropped.Incomplete) == 0 {
		return err
	}
	if err := d.table.confirmLoss(ctx, s.snapshot, store.ErrNotFound); err != nil {
		return err
	}
	if err := d.dropManifests(s); err != nil {
		return err
	}
	survivors := slices.DeleteFunc(files, func(f *table.File) bool {
		if lost[f.Location] {
			d.dropData(s, f)
		} else {
			d.changes.holds.count(&d.changes.holds.added, f.Partition, f.Rows, f.Size)
		}
		return lost[f.Location]
	})
	if err := d.dropDeletes(s, survivors, lost); err != nil {
		return err
	}
	for _, m := range readable {
		if len(d.entries[m.Location]) > 0 {
			if err := refuseSpec(s.layout.Specs[m.SpecID]); err != nil {
				return err
			}
		}
	}
	if d.options.Approve == nil {
		return nil
	}
	return d.options.Approve(ctx, d.dropped.Files)
}

func locationsOf[T any](files []T, location func(T) string) []string {
	locations := make([]string, len(files))
	for i, f := range files {
		locations[i] = location(f)
	}
	return locations
}

func (d *dropping) countRows(rows int64, isExact bool) {
	if !isExact || rows < 0 || d.dropped.Rows == table.Unknown {
		d.dropped.Rows = table.Unknown
	} else {
		d.dropped.Rows += rows
	}
}

func (d *dropping) dropManifests(s *scan) error {
	for _, m := range s.list.Files {
		if !d.lostManifests[m.Location] {
			continue
		}
		if holdsDeletes(m) {
			return bringsRowsBack(m.Location)
		}
		d.dropped.Files = append(d.dropped.Files, table.Reference{Location: m.Location, Kind: kindManifest, Size: m.Length})
		if holdsData(m) {
			d.countRows(m.LiveRows(), m.LiveFiles != table.Unknown && len(s.deletes.all) == 0)
			d.changes.removed.files += max(m.LiveFiles, 0)
			d.changes.removed.rows += m.LiveRows()
			d.changes.isPartial = true
		}
	}
	return nil
}

func (d *dropping) dropData(s *scan, f *table.File) {
	d.entries.add(entryOf(f).entryPlace)
	d.changes.count(&d.changes.removed, f.Partition, f.Rows, f.Size)
	d.dropped.Files = append(d.dropped.Files, table.Reference{Location: f.Location, Kind: kindData, Size: f.Size})
	// Only a delete that is the file's own, and its only one, says how many rows it took.
	own, _ := s.deletes.own(f)
	d.countRows(f.Rows-f.DeletedRows, f.DeleteFiles == len(own) && len(own) <= 1)
}

// dropDeletes drops those that are lost, and those that are scoped to a data file that is.
func (d *dropping) dropDeletes(s *scan, survivors []*table.File, lost map[string]bool) error {
	needed, named := s.deletes.applyingTo(survivors).has, map[string]bool{}
	for _, f := range s.deletes.all {
		isLost := lost[f.location]
		switch {
		case isLost && needed[f]:
			return bringsRowsBack(f.location)
		case isLost || f.referenced != "" && !needed[f]:
			d.entries.add(f.entryPlace)
			d.changes.countDelete("removed", f)
		default:
			d.changes.holds.countDelete("added", f)
		}
		if isLost && !named[f.location] {
			kind := kindPositionDeletes
			if f.isEquality {
				kind = kindEqualityDeletes
			} else if f.isVector {
				kind = kindVectors
			}
			named[f.location], d.dropped.Files = true, append(d.dropped.Files, table.Reference{Location: f.location, Kind: kind, Size: f.size})
		}
	}
	return nil
}

func bringsRowsBack(location string) error {
	return fault.Unsupportedf("%s is missing, and deleted rows would come back without it; restore it, or roll the table back to a snapshot that does not need it", location)
}
