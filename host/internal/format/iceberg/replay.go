package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// replay finds each snapshot's change by comparing the manifests that it has
// gained with those that it has lost. Entries' statuses would not do: a writer may
// drop a manifest whole.
type replay struct {
	*scan
	wanted  map[int]schema.Type
	listed  []*manifest.File // of the latest snapshot
	data    map[string][]*table.File
	removes map[string][]*deleteFile
	places  map[string]*table.Unit
}

// Changes implements table.ChangeReader.
func (s *scan) Changes(ctx context.Context, last int, statsFor []int, visit func(*table.Change) error) error {
	history := s.metadata.Ancestry(s.snapshot)
	slices.Reverse(history)
	history, err := table.LastChanges(history, last)
	if err != nil {
		return err
	}
	bare := *s
	bare.deletes, bare.keyColumns = newDeleteIndex(nil), nil
	r := &replay{scan: &bare, data: map[string][]*table.File{}, removes: map[string][]*deleteFile{}, places: map[string]*table.Unit{}}
	r.wanted, err = statsFields(s.layout.Schema.Fields, table.ScanOptions{StatsFor: func(schema.Schema) ([]int, error) { return statsFor, nil }})
	if err == nil {
		err = r.each(ctx, history, visit)
	}
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w; if snapshots are expiring, leave out the oldest with --last", err)
	}
	return err
}

func (r *replay) each(ctx context.Context, history []*meta.Snapshot, visit func(*table.Change) error) error {
	for batch := range slices.Chunk(history, parallelReads) {
		lists, err := r.readAhead(ctx, batch)
		if err != nil {
			return err
		}
		var lost []*manifest.File
		for i, snapshot := range batch {
			gone := without(r.listed, lists[i])
			change := r.compare(gone, without(lists[i], r.listed))
			change.Snapshot, change.Inherited = *describe(snapshot), snapshot == history[0] && !isFirst(snapshot)
			if err := visit(change); err != nil {
				return err
			}
			r.listed, lost = lists[i], append(lost, gone...)
		}
		for _, m := range without(lost, r.listed) {
			delete(r.data, m.Location)
			delete(r.removes, m.Location)
		}
	}
	return nil
}

// isFirst goes by the summary, since expiry may take a snapshot's parent id with it.
func isFirst(s *meta.Snapshot) bool {
	added := total(s, "added-data-files")
	return added != table.Unknown && added == total(s, "total-data-files") && s.Summary["operation"] != "replace"
}

// readAhead returns the snapshots' manifests, and reads those that are new.
func (r *replay) readAhead(ctx context.Context, snapshots []*meta.Snapshot) ([][]*manifest.File, error) {
	lists := make([][]*manifest.File, len(snapshots))
	group, listCtx := errgroup.WithContext(ctx)
	for i, snapshot := range snapshots {
		group.Go(func() error {
			list, err := r.reader.List(listCtx, snapshot)
			if err == nil {
				lists[i] = list.Files
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var fresh []*manifest.File
	for _, m := range slices.Concat(lists...) {
		if _, known := r.data[m.Location]; !known {
			r.data[m.Location], fresh = nil, append(fresh, m)
		}
	}
	files, err := r.readFiles(ctx, r.reader, r.layout, fresh, r.wanted)
	if err != nil {
		return nil, err
	}
	deletes, err := readDeletes(ctx, r.reader, r.layout, r.layout, fresh)
	for i, m := range fresh {
		r.data[m.Location], r.removes[m.Location] = files[i], deletes[i]
	}
	return lists, err
}

func without(manifests, others []*manifest.File) []*manifest.File {
	return except(manifests, others, func(m *manifest.File) string { return m.Location })
}

func except[T any, K comparable](items, others []T, key func(T) K) []T {
	drop := make(map[K]bool, len(others))
	for _, other := range others {
		drop[key(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return drop[key(item)] })
}

func (r *replay) contents(manifests []*manifest.File) (files []*table.File, deletes []*deleteFile) {
	for _, m := range manifests {
		files, deletes = append(files, r.data[m.Location]...), append(deletes, r.removes[m.Location]...)
	}
	return files, deletes
}

func (r *replay) compare(lost, gained []*manifest.File) *table.Change {
	oldFiles, oldDeletes := r.contents(lost)
	newFiles, newDeletes := r.contents(gained)
	location, id := func(f *table.File) string { return f.Location }, func(d *deleteFile) deleteID { return d.deleteID }
	change := &table.Change{}
	for _, f := range except(oldFiles, newFiles, location) {
		change.Removed = append(change.Removed, f.Location)
	}
	for _, f := range except(newFiles, oldFiles, location) {
		added := *f
		added.Entry = nil // which would keep the manifest list in memory
		change.Added = append(change.Added, table.UnitFile{Unit: r.placeOf(f.Partition), File: &added})
	}
	replaced := map[string]bool{}
	for _, d := range except(oldDeletes, newDeletes, id) {
		replaced[d.referenced] = true
	}
	for _, d := range except(newDeletes, oldDeletes, id) {
		added := table.RowDelete{Rows: d.rows, Location: d.referenced, Replaces: d.isVector || replaced[d.referenced], Before: d.sequence}
		if delete(replaced, d.referenced); !d.isEquality {
			added.Before++
		}
		if d.scope != everywhere {
			added.Unit = r.placeOf(d.partition)
		}
		change.Deletes = append(change.Deletes, added)
	}
	return change
}

// placeOf gives the unit that arrange would.
func (r *replay) placeOf(p *table.Partition) *table.Unit {
	if current := &r.layout.Spec.Spec; p.Spec != current {
		p = &table.Partition{Spec: current, Values: make([]schema.Value, len(current.Fields))}
	}
	key := manifest.PartitionKey(p)
	if r.places[key] == nil {
		r.places[key] = &table.Unit{Partition: p, Bucket: table.Unknown}
	}
	return r.places[key]
}
