package scan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// replay turns snapshots into changes.
type replay struct {
	*entryReader
	parent *meta.Snapshot
	live   map[string]bool // by location
	places map[meta.BucketKey]*table.Unit
	// locations and vectors go by the names that index files use.
	locations map[meta.VectorKey]string
	vectors   map[meta.VectorKey]int64
}

// snapshotDelta is what can be read of a snapshot without knowing those before it.
type snapshotDelta struct {
	snapshot       *meta.Snapshot
	totals         meta.DeltaTotals
	added, removed []*LiveFile
}

// Changes implements table.ChangeReader.
func (s *Scan) Changes(ctx context.Context, last int, statsFor []int, visit func(*table.Change) error) error {
	if s.Mode.Evolution {
		return fault.Unsupportedf("a table with data-evolution.enabled cannot be simulated: its files hold parts of rows")
	}
	if s.Snapshot == nil {
		return nil
	}
	ids, err := s.Branch.SnapshotIDs(ctx)
	if err != nil {
		return err
	}
	if ids, err = table.LastChanges(slices.DeleteFunc(ids, func(id int64) bool { return id > s.Snapshot.ID }), last); err != nil {
		return err
	}
	bare := *s
	bare.Indexes = nil
	r := &replay{
		entryReader: &entryReader{
			Scan: &bare, statsFor: statsFor, buckets: map[meta.BucketKey]*bucket{}, partitions: map[string]*table.Partition{},
		},
		live: map[string]bool{}, places: map[meta.BucketKey]*table.Unit{}, locations: map[meta.VectorKey]string{},
	}
	if err = r.each(ctx, ids, visit); errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w; if snapshots are expiring, leave out the oldest with --last", err)
	}
	return err
}

func (r *replay) each(ctx context.Context, ids []int64, visit func(*table.Change) error) error {
	for batch := range slices.Chunk(ids, 4*meta.ParallelReads) {
		deltas := make([]snapshotDelta, len(batch))
		err := parallel.Range(ctx, meta.ParallelReads, len(batch), func(ctx context.Context, i int) error {
			return r.readDelta(ctx, batch[i], &deltas[i])
		})
		if err != nil {
			return err
		}
		for _, d := range deltas {
			change, err := r.follow(ctx, d)
			if err == nil {
				err = visit(change)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replay) readDelta(ctx context.Context, id int64, d *snapshotDelta) (err error) {
	if d.snapshot, err = r.Branch.ReadSnapshot(ctx, id); err != nil {
		return err
	}
	if err := r.Schemas.CheckPartitioning(ctx, d.snapshot); err != nil {
		return fmt.Errorf("%w; leave it out with --last", err)
	}
	list, err := r.Branch.ReadManifestList(ctx, d.snapshot.DeltaManifestList, d.snapshot.DeltaManifestListSize)
	if err != nil {
		return err
	}
	var unreadable error
	d.totals, err = r.Branch.ReadDeltaTotals(ctx, list, func(entry *manifest.Entry) {
		switch file, err := r.read(ctx, entry, 0); {
		case err != nil:
			unreadable = err
		case entry.Kind == manifest.Delete:
			d.removed = append(d.removed, file)
		default:
			d.added = append(d.added, file)
		}
	})
	return errors.Join(err, unreadable)
}

func (r *replay) follow(ctx context.Context, d snapshotDelta) (change *table.Change, err error) {
	change = &table.Change{Snapshot: d.snapshot.Summary(), Inherited: r.parent == nil && d.snapshot.ID > 1}
	if r.parent == nil || !d.totals.LeadsFrom(r.parent, d.snapshot) {
		if d.added, change.Removed, err = r.compareWhole(ctx, d.snapshot); err != nil {
			return nil, err
		}
	} else {
		d.added, change.Removed = withoutMoves(d)
	}
	for _, location := range change.Removed {
		delete(r.live, location)
	}
	for _, file := range d.added {
		r.live[file.Location], r.locations[file.VectorKey()] = true, file.Location
		change.Added = append(change.Added, table.UnitFile{Unit: r.placeOf(file), File: &file.File})
	}
	if r.parent == nil || r.parent.IndexManifest != d.snapshot.IndexManifest {
		change.Deletes, err = r.changedVectors(ctx, d.snapshot)
	}
	r.parent = d.snapshot
	return change, err
}

// withoutMoves leaves out the files that a delta both adds and deletes, as it does
// to change their level.
func withoutMoves(d snapshotDelta) (added []*LiveFile, removed []string) {
	balance := map[string]int{}
	for _, file := range d.added {
		balance[file.Location]++
	}
	for _, file := range d.removed {
		balance[file.Location]--
	}
	for _, file := range d.removed {
		if balance[file.Location] < 0 {
			removed = append(removed, file.Location)
		}
	}
	return slices.DeleteFunc(d.added, func(f *LiveFile) bool { return balance[f.Location] <= 0 }), removed
}

// compareWhole finds the change to a snapshot whose delta does not tell it.
func (r *replay) compareWhole(ctx context.Context, s *meta.Snapshot) (added []*LiveFile, removed []string, err error) {
	at := *r.Scan
	if at.Manifests, err = r.Branch.ReadManifests(ctx, s); err != nil {
		return nil, nil, err
	}
	files, err := at.liveFiles(ctx, r.statsFor)
	gone := maps.Clone(r.live)
	for _, file := range files {
		delete(gone, file.Location)
		if !r.live[file.Location] {
			added = append(added, file)
		}
	}
	return added, slices.Sorted(maps.Keys(gone)), err
}

func (r *replay) placeOf(file *LiveFile) *table.Unit {
	key := file.Bucket.BucketKey
	if r.places[key] == nil {
		unit := r.groupIntoUnits([]*LiveFile{file})[0]
		unit.Files, r.places[key] = nil, &unit
	}
	return r.places[key]
}

func (r *replay) changedVectors(ctx context.Context, s *meta.Snapshot) (deletes []table.RowDelete, err error) {
	indexes, err := r.Branch.ReadIndexEntries(ctx, s)
	before := r.vectors
	r.vectors = map[meta.VectorKey]int64{}
	for file, vector := range meta.Vectors(indexes) {
		rows := max(1, meta.OrUnknown(vector.Cardinality))
		r.vectors[file] = rows
		if rows != before[file] && r.locations[file] != "" {
			deletes = append(deletes, table.RowDelete{Location: r.locations[file], Rows: rows, Replaces: true})
		}
	}
	return deletes, err
}
