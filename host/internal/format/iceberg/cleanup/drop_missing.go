package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// dropMissing is the operation that takes what storage has lost out of a branch.
type dropMissing struct {
	*Cleaner
	finder  *finder
	options table.DropOptions
	remover commit.EntryRemover

	// The rest describes the snapshot that findMissing checked last.
	checked       *meta.Snapshot
	lostManifests map[string]bool
	entries       commit.EntrySet
	changes       commit.Summary
	dropped       table.Dropped
}

// DropMissing implements table.Checkable.
func (cl *Cleaner) DropMissing(ctx context.Context, options table.DropOptions) (table.Dropped, error) {
	dropped, err := cl.dropLostRows(ctx, options)
	if err != nil {
		return dropped, err
	}
	err = cl.dropLostStatistics(ctx, options, &dropped)
	if err != nil && dropped.Committed {
		err = fault.Errorf(fault.Partial, "partly done: committed snapshot %d without the missing files, but "+
			"its statistics files were not looked after: %w", dropped.SnapshotID, err)
	}
	return dropped, err
}

// dropLostRows commits a snapshot without the missing manifests, data files and delete files.
func (cl *Cleaner) dropLostRows(ctx context.Context, options table.DropOptions) (table.Dropped, error) {
	s, err := cl.scanner.Start(ctx, table.ScanOptions{Branch: options.Branch})
	switch {
	case err != nil || s.Snapshot == nil:
		return table.Dropped{}, err
	case s.Metadata.IsEncrypted():
		return table.Dropped{}, fault.Unsupportedf("files cannot be dropped from Iceberg tables with encryption")
	case s.Metadata.Refs[s.Branch].Type != "branch":
		return table.Dropped{}, fault.Usagef("%q is a tag, and files can be dropped only from a branch", s.Branch)
	}
	s.Reader.Keep = commit.KeptManifestBytes
	s.List, err = s.Reader.List(ctx, s.Snapshot)
	if errors.Is(err, store.ErrNotFound) {
		if err := cl.scanner.ConfirmLoss(ctx, s.Snapshot, err); err != nil {
			return table.Dropped{}, err
		}
		return table.Dropped{}, fmt.Errorf("nothing says which files snapshot %d had; roll branch %q back to an earlier snapshot: %w",
			s.Snapshot.ID, s.Branch, err)
	} else if err != nil {
		return table.Dropped{}, err
	}
	d := &dropMissing{Cleaner: cl, finder: newFinder(cl.source.Store()), options: options}
	if err := d.findMissing(ctx, s); err != nil || d.dropped.IsEmpty() {
		return table.Dropped{}, err
	}
	if err := cl.committer.CheckWritable(ctx, s.Metadata); err != nil {
		return table.Dropped{}, err
	}
	if options.DryRun {
		return d.dropped, nil
	}
	id, err := cl.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, d)
	if errors.Is(err, commit.ErrNothingToDo) {
		return table.Dropped{}, nil
	} else if err != nil {
		return table.Dropped{}, err
	}
	d.dropped.Committed, d.dropped.SnapshotID = true, id
	return d.dropped, nil
}

func (d *dropMissing) Summary() commit.Summary { return d.changes }

func (d *dropMissing) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	if a.Parent == nil {
		return nil, fault.Conflictf("branch %q was dropped meanwhile", a.Branch)
	}
	if a.Parent.ID != d.checked.ID {
		s := &scan.Scan{Reader: a.Reader, Metadata: a.Base, Layout: a.Layout, Branch: a.Branch, Snapshot: a.Parent, List: a.List}
		if err := d.findMissing(ctx, s); err != nil {
			return nil, err
		}
	}
	if d.dropped.IsEmpty() {
		return nil, commit.ErrNothingToDo
	}
	remaining, err := d.remover.Apply(ctx, a, d.entries)
	return slices.DeleteFunc(remaining, func(m *manifest.File) bool { return d.lostManifests[m.Location] }), err
}

// findMissing works out what to drop from the scan's snapshot, whose list has been read.
func (d *dropMissing) findMissing(ctx context.Context, s *scan.Scan) (err error) {
	d.checked, d.entries, d.dropped = s.Snapshot, commit.EntrySet{}, table.Dropped{}
	d.changes = commit.Summary{Operation: "delete", Origin: d.options.Origin, Live: &commit.Summary{}}
	if d.lostManifests, err = d.finder.missing(ctx, locationsOf(s.List.Files, func(m *manifest.File) string { return m.Location })); err != nil {
		return err
	}
	// The new totals are counted afresh, which would hide that the list has lost manifests.
	err = d.scanner.VerifyHead(ctx, s.Metadata, s.Snapshot, s.List)
	d.dropped.Incomplete, err = d.options.Accepted(err, scan.KindList)
	if err != nil && !manifest.IsLoss(err) {
		return err
	}
	readable := slices.DeleteFunc(slices.Clone(s.List.Files), func(m *manifest.File) bool { return d.lostManifests[m.Location] })
	files, err := s.ReadLive(ctx, readable, nil)
	if err != nil {
		return err
	}
	lost, err := d.finder.missing(ctx, slices.Concat(
		locationsOf(files, func(f *table.File) string { return f.Location }),
		locationsOf(s.Deletes.All, func(f *scan.DeleteFile) string { return f.Location })))
	if err != nil || len(lost)+len(d.lostManifests)+len(d.dropped.Incomplete) == 0 {
		return err
	}
	if err := d.scanner.ConfirmLoss(ctx, s.Snapshot, store.ErrNotFound); err != nil {
		return err
	}
	if err := d.dropManifests(s); err != nil {
		return err
	}
	survivors := slices.DeleteFunc(files, func(f *table.File) bool {
		if lost[f.Location] {
			d.dropData(s, f)
		} else {
			d.changes.Live.AddFile(f.Partition, f.Rows, f.Size)
		}
		return lost[f.Location]
	})
	isDisputed, err := scan.HasDisputedEntries(ctx, s.Reader, readable, survivors, s.Deletes.All)
	if err != nil {
		return err
	}
	if err := d.dropDeletes(s, survivors, lost, isDisputed); err != nil {
		return err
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

func (d *dropMissing) countRows(rows int64, isExact bool) {
	if !isExact || rows < 0 || d.dropped.Rows == table.Unknown {
		d.dropped.Rows = table.Unknown
	} else {
		d.dropped.Rows += rows
	}
}

func (d *dropMissing) dropManifests(s *scan.Scan) error {
	for _, m := range s.List.Files {
		if !d.lostManifests[m.Location] {
			continue
		}
		if scan.HasLiveDeletes(m) {
			return refuseLostDeletes(m.Location)
		}
		d.dropped.Files = append(d.dropped.Files, table.Reference{Location: m.Location, Kind: scan.KindManifest, Size: m.Length})
		if scan.HasLiveData(m) {
			d.countRows(m.LiveRows(), m.LiveFiles != table.Unknown && len(s.Deletes.All) == 0)
			d.changes.RemoveManifest(m)
		}
	}
	return nil
}

func (d *dropMissing) dropData(s *scan.Scan, f *table.File) {
	d.entries.Add(scan.EntryOf(f).EntryPosition)
	d.changes.RemoveFile(f.Partition, f.Rows, f.Size)
	d.dropped.Files = append(d.dropped.Files, table.Reference{Location: f.Location, Kind: scan.KindData, Size: f.Size})
	// Only a delete that is the file's own, and its only one, says how many rows it took.
	own, _ := s.Deletes.ScopedTo(f)
	d.countRows(f.Rows-f.DeletedRows, f.DeleteFiles == len(own) && len(own) <= 1)
}

// dropDeletes drops those that are lost, and those that are scoped to a data file that is.
func (d *dropMissing) dropDeletes(s *scan.Scan, survivors []*table.File, lost map[string]bool, isDisputed bool) error {
	needed, named := s.Deletes.ApplyingTo(survivors).Has, map[string]bool{}
	for _, f := range s.Deletes.All {
		isLost := lost[f.Location]
		isNeeded := needed[f] || isDisputed && !lost[f.Referenced]
		switch {
		case isLost && isNeeded:
			return refuseLostDeletes(f.Location)
		case isLost || f.Referenced != "" && !isNeeded:
			d.entries.Add(f.EntryPosition)
			d.changes.RemoveDelete(f)
		default:
			d.changes.Live.AddDelete(f)
		}
		if isLost && !named[f.Location] {
			kind := scan.KindPositionDeletes
			if f.IsEquality {
				kind = scan.KindEqualityDeletes
			} else if f.IsVector {
				kind = scan.KindVectors
			}
			named[f.Location] = true
			d.dropped.Files = append(d.dropped.Files, table.Reference{Location: f.Location, Kind: kind, Size: f.Size})
		}
	}
	return nil
}

func refuseLostDeletes(location string) error {
	return fault.Unsupportedf("%s is missing, and deleted rows would come back without it; restore it, or roll the table back to a snapshot that does not need it", location)
}
