package commit

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
)

// parallelBatches bounds memory, at about twice a manifest's size for each.
const parallelBatches = 4

// EntrySet holds the entries to remove, as ascending ordinals by manifest.
type EntrySet map[string][]int

// Add marks an entry for removal.
func (s EntrySet) Add(place scan.EntryPosition) {
	ordinals := s[place.Manifest.Location]
	at, _ := slices.BinarySearch(ordinals, place.Ordinal)
	s[place.Manifest.Location] = slices.Insert(ordinals, at, place.Ordinal)
}

// EntryRemover takes entries out of a branch's manifests. A later attempt reuses the manifests that an
// earlier one rewrote.
type EntryRemover struct {
	// Erased has the data files whose removal is recorded without their bounds. If there are any, so is that
	// of equality deletes. Others keep theirs, by which a concurrent commit can rule out a conflict.
	Erased  map[string]bool
	batches []*manifestBatch
}

// manifestBatch is small manifests that are rewritten together. Otherwise a table of ten thousand tiny
// commits would get as many manifests of deleted entries.
type manifestBatch struct {
	sources, results []*manifest.File
	removes          [][]int // for each source
	bytes            int64
}

// Apply returns the parent's manifests without the entries.
func (r *EntryRemover) Apply(ctx context.Context, a *Attempt, entries EntrySet) ([]*manifest.File, error) {
	r.batches = slices.DeleteFunc(r.batches, func(b *manifestBatch) bool {
		return !slices.EqualFunc(b.sources, b.removes, func(m *manifest.File, ordinals []int) bool {
			return slices.Equal(entries[m.Location], ordinals)
		})
	})
	fresh := r.newBatches(a, entries)
	err := parallel.Each(ctx, parallelBatches, fresh, func(ctx context.Context, b *manifestBatch) error { return b.rewrite(ctx, a, r.Erased) })
	if err != nil {
		return nil, err
	}
	r.batches = append(r.batches, fresh...)

	replacements := map[string][]*manifest.File{}
	for _, b := range r.batches {
		replacements[b.sources[0].Location] = b.results
	}
	var remaining []*manifest.File
	for _, m := range a.List.Files {
		if len(entries[m.Location]) > 0 {
			remaining = append(remaining, replacements[m.Location]...)
		} else if m.LiveFiles != 0 {
			remaining = append(remaining, m)
		}
	}
	return remaining, nil
}

// newBatches takes in the manifests that no batch has rewritten yet.
func (r *EntryRemover) newBatches(a *Attempt, entries EntrySet) (fresh []*manifestBatch) {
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
	open, merges, size := map[kind]*manifestBatch{}, a.Base.Properties.Bool("commit.manifest-merge.enabled", true), a.ManifestSize()
	for _, m := range a.List.Files {
		if done[m.Location] || len(entries[m.Location]) == 0 {
			continue
		}
		b := open[kind{m.SpecID, m.HasDeletes}]
		if b == nil || !merges || b.bytes+m.Length > size {
			b = &manifestBatch{}
			open[kind{m.SpecID, m.HasDeletes}] = b
			fresh = append(fresh, b)
		}
		b.sources = append(b.sources, m)
		b.removes = append(b.removes, entries[m.Location])
		b.bytes += m.Length
	}
	return fresh
}

func (b *manifestBatch) rewrite(ctx context.Context, a *Attempt, erased map[string]bool) error {
	sources := make([]*manifest.Manifest, len(b.sources))
	hasFiles := func(m *manifest.File) bool { return m.LiveFiles != 0 }
	err := scan.EachManifest(ctx, a.Reader, a.Layout, b.sources, hasFiles, func(i int, m *manifest.Manifest) error {
		sources[i] = m
		return nil
	})
	if err != nil {
		return err
	}
	w := a.ManifestWriter(ctx)
	for i, m := range sources {
		if m == nil {
			return fault.Conflictf("manifest %s is now listed as empty", b.sources[i].Location)
		}
		left := b.removes[i]
		err := m.EachLive(func(e *manifest.Entry) error {
			if len(left) > 0 && left[0] == e.Ordinal {
				left = left[1:]
				if erased[e.Location] || len(erased) > 0 && e.Content == manifest.EqualityDeletes {
					return w.Erase(m, e)
				}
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
