package iceberg

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
)

// parallelBatches bounds memory, at about twice a manifest's size for each.
const parallelBatches = 4

// doomed holds the entries to remove, as ascending ordinals by manifest.
type doomed map[string][]int

func (d doomed) add(place entryPlace) {
	ordinals := d[place.manifest.Location]
	at, _ := slices.BinarySearch(ordinals, place.ordinal)
	d[place.manifest.Location] = slices.Insert(ordinals, at, place.ordinal)
}

// removal takes entries out of a branch's manifests. What one attempt rewrote,
// the next reuses.
type removal struct{ batches []*batch }

// batch is small manifests that are rewritten together, lest a table of ten
// thousand tiny commits get as many manifests of deleted entries.
type batch struct {
	sources, results []*manifest.File
	removes          [][]int // for each source
	bytes            int64
}

// apply returns the parent's manifests without the entries.
func (r *removal) apply(ctx context.Context, a *attempt, entries doomed) ([]*manifest.File, error) {
	r.batches = slices.DeleteFunc(r.batches, func(b *batch) bool {
		return !slices.EqualFunc(b.sources, b.removes, func(m *manifest.File, ordinals []int) bool { return slices.Equal(entries[m.Location], ordinals) })
	})
	fresh := r.newBatches(a, entries)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for _, b := range fresh {
		group.Go(func() error { return b.rewrite(ctx, a) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.batches = append(r.batches, fresh...)

	replacements := map[string][]*manifest.File{}
	for _, b := range r.batches {
		replacements[b.sources[0].Location] = b.results
	}
	var remaining []*manifest.File
	for _, m := range a.list.Files {
		if len(entries[m.Location]) > 0 {
			remaining = append(remaining, replacements[m.Location]...)
		} else if m.LiveFiles != 0 {
			remaining = append(remaining, m)
		}
	}
	return remaining, nil
}

// newBatches takes in the manifests that no batch has rewritten yet.
func (r *removal) newBatches(a *attempt, entries doomed) (fresh []*batch) {
	done := map[string]bool{}
	for _, b := range r.batches {
		for _, m := range b.sources {
			done[m.Location] = true
		}
	}
	type kind struct {
		spec       int
		hasDeletes bool
	}
	open, merges, size := map[kind]*batch{}, a.base.Properties.Bool("commit.manifest-merge.enabled", true), a.manifestSize()
	for _, m := range a.list.Files {
		if done[m.Location] || len(entries[m.Location]) == 0 {
			continue
		}
		b := open[kind{m.SpecID, m.HasDeletes}]
		if b == nil || !merges || b.bytes+m.Length > size {
			b = &batch{}
			open[kind{m.SpecID, m.HasDeletes}], fresh = b, append(fresh, b)
		}
		b.sources, b.removes, b.bytes = append(b.sources, m), append(b.removes, entries[m.Location]), b.bytes+m.Length
	}
	return fresh
}

func (b *batch) rewrite(ctx context.Context, a *attempt) error {
	sources := make([]*manifest.Manifest, len(b.sources))
	hasFiles := func(m *manifest.File) bool { return m.LiveFiles != 0 }
	err := eachManifest(ctx, a.reader, a.layout, b.sources, hasFiles, func(i int, m *manifest.Manifest) error {
		sources[i] = m
		return nil
	})
	if err != nil {
		return err
	}
	w := a.manifestWriter(ctx)
	for i, m := range sources {
		if m == nil {
			return fault.Conflictf("manifest %s is now listed as empty", b.sources[i].Location)
		}
		left := b.removes[i]
		err := m.EachLive(func(e *manifest.Entry) error {
			if len(left) > 0 && left[0] == e.Ordinal {
				left = left[1:]
				return w.Carry(m, e, manifest.Deleted)
			}
			return w.Carry(m, e, manifest.Existing)
		})
		if err != nil {
			return err
		}
		if len(left) > 0 {
			return fmt.Errorf("manifest %s is listed twice, or has changed since it was read", m.File.Location)
		}
	}
	b.results, err = w.Close()
	return err
}
