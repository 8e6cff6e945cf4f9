package paimon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// replay turns snapshots into changes.
type replay struct {
	*entryReader
	parent *snapshot
	live   map[string]bool // by location
	places map[bucketKey]*table.Unit
	// locations and vectors go by the names that index files use.
	locations map[vectorKey]string
	vectors   map[vectorKey]int64
}

// snapshotDelta is what can be read of a snapshot without knowing those before it.
type snapshotDelta struct {
	snapshot       *snapshot
	step           step
	added, removed []*liveFile
}

// Changes implements table.ChangeReader.
func (s *scan) Changes(ctx context.Context, last int, statsFor []int, visit func(*table.Change) error) error {
	if s.mode.evolution {
		return fault.Unsupportedf("a table with data-evolution.enabled cannot be simulated: its files hold parts of rows")
	}
	if s.snapshot == nil {
		return nil
	}
	ids, err := listIDs(ctx, s.branch.store, s.branch.snapshotDir(), snapshotPrefix)
	if err != nil {
		return err
	}
	if ids, err = table.LastChanges(slices.DeleteFunc(ids, func(id int64) bool { return id > s.snapshot.ID }), last); err != nil {
		return err
	}
	bare := *s
	bare.indexes = nil
	r := &replay{
		entryReader: &entryReader{scan: &bare, statsFor: statsFor, buckets: map[bucketKey]*bucket{}, partitions: map[string]*table.Partition{}},
		live:        map[string]bool{}, places: map[bucketKey]*table.Unit{}, locations: map[vectorKey]string{},
	}
	if err = r.each(ctx, ids, visit); errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w; if snapshots are expiring, leave out the oldest with --last", err)
	}
	return err
}

func (r *replay) each(ctx context.Context, ids []int64, visit func(*table.Change) error) error {
	for batch := range slices.Chunk(ids, 4*parallelReads) {
		deltas := make([]snapshotDelta, len(batch))
		err := parallel.Range(ctx, parallelReads, len(batch), func(ctx context.Context, i int) error { return r.readDelta(ctx, batch[i], &deltas[i]) })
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
	if d.snapshot, err = r.branch.snapshot(ctx, id); err != nil {
		return err
	}
	if err := r.schemas.checkPartitioning(ctx, d.snapshot); err != nil {
		return fmt.Errorf("%w; leave it out with --last", err)
	}
	list, err := r.branch.manifestList(ctx, d.snapshot.DeltaManifestList, d.snapshot.DeltaManifestListSize)
	if err != nil {
		return err
	}
	var unreadable error
	d.step, err = r.branch.readStep(ctx, list, func(entry *manifest.Entry) {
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
	change = &table.Change{Snapshot: d.snapshot.summary(), Inherited: r.parent == nil && d.snapshot.ID > 1}
	if r.parent == nil || !d.step.leadsFrom(r.parent, d.snapshot) {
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
		r.live[file.Location], r.locations[file.vectorKey()] = true, file.Location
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
func withoutMoves(d snapshotDelta) (added []*liveFile, removed []string) {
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
	return slices.DeleteFunc(d.added, func(f *liveFile) bool { return balance[f.Location] <= 0 }), removed
}

// compareWhole finds the change to a snapshot whose delta does not tell it.
func (r *replay) compareWhole(ctx context.Context, s *snapshot) (added []*liveFile, removed []string, err error) {
	at := *r.scan
	if at.manifests, err = r.branch.manifests(ctx, s); err != nil {
		return nil, nil, err
	}
	files, err := at.liveFiles(ctx, r.statsFor)
	gone := maps.Clone(r.live)
	for _, file := range files {
		if delete(gone, file.Location); !r.live[file.Location] {
			added = append(added, file)
		}
	}
	return added, slices.Sorted(maps.Keys(gone)), err
}

func (r *replay) placeOf(file *liveFile) *table.Unit {
	key := file.bucket.bucketKey
	if r.places[key] == nil {
		unit := r.groupIntoUnits([]*liveFile{file})[0]
		unit.Files, r.places[key] = nil, &unit
	}
	return r.places[key]
}

func (r *replay) changedVectors(ctx context.Context, s *snapshot) (deletes []table.RowDelete, err error) {
	indexes, err := r.branch.indexEntries(ctx, s)
	before := r.vectors
	r.vectors = map[vectorKey]int64{}
	for _, index := range indexes {
		for _, vector := range index.Vectors {
			if vector == nil {
				continue
			}
			file, rows := vectorKey{bucketOfIndex(&index), vector.DataFile}, max(1, orUnknown(vector.Cardinality))
			if r.vectors[file] = rows; rows != before[file] && r.locations[file] != "" {
				deletes = append(deletes, table.RowDelete{Location: r.locations[file], Rows: rows, Replaces: true})
			}
		}
	}
	return deletes, err
}
