package meta

import (
	"context"
	"fmt"
	"iter"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
)

func (t *Table) ManifestLocation(name string) string {
	return store.Join(t.location, "manifest", name)
}

// RefreshManifests has a clean-up's cache see the manifest folder as it is now.
func (t *Table) RefreshManifests(ctx context.Context) error {
	return cache.Refresh(ctx, t.store, store.Join(t.location, "manifest"))
}

// ReadManifestFile decodes one file of the manifest folder.
func (t *Table) ReadManifestFile(ctx context.Context, name string, decode func([]byte) error) error {
	if !IsPlainName(name) {
		return fmt.Errorf("the table at %s is damaged: %q is not the name of a manifest", t.location, name)
	}
	recent := cache.RecentOf(ctx)
	data, isHeld := recent.Get(t.ManifestLocation(name))
	if !isHeld {
		var err error
		if data, err = cache.Read(ctx, t.store, t.ManifestLocation(name), manifest.MaxFileBytes); err != nil {
			return err
		}
	}
	if err := decode(data); err != nil {
		cache.Reject(ctx, t.ManifestLocation(name))
		if fault.ClassOf(err) == fault.Unsupported {
			return fmt.Errorf("reading %s: %w", t.ManifestLocation(name), err)
		}
		return &DamagedError{Location: t.ManifestLocation(name), Cause: err, whileReading: true}
	}
	recent.Put(t.ManifestLocation(name), data)
	return nil
}

// ReadManifests returns a snapshot's base manifests, then its delta manifests.
func (t *Table) ReadManifests(ctx context.Context, s *Snapshot) ([]manifest.Meta, error) {
	if s == nil {
		return nil, nil
	}
	base, delta, err := t.ReadManifestLists(ctx, s)
	return append(base, delta...), err
}

func (t *Table) ReadManifestLists(ctx context.Context, s *Snapshot) (base, delta []manifest.Meta, err error) {
	if base, err = t.ReadManifestList(ctx, s.BaseManifestList, s.BaseManifestListSize); err != nil {
		return nil, nil, err
	}
	delta, err = t.ReadManifestList(ctx, s.DeltaManifestList, s.DeltaManifestListSize)
	return base, delta, err
}

func (t *Table) ReadManifestList(ctx context.Context, name string, size *int64) (list []manifest.Meta, err error) {
	err = t.ReadManifestFile(ctx, name, func(data []byte) (err error) {
		// An Avro file that is cut between two blocks still decodes.
		if size != nil && *size != int64(len(data)) {
			return fmt.Errorf("the list has %d bytes, but its snapshot records %d", len(data), *size)
		}
		list, err = manifest.ReadList(data)
		return err
	})
	return list, err
}

// ReadAndCacheEntries reads a manifest, and remembers its sum for the totals of a commit.
func (t *Table) ReadAndCacheEntries(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	sum := &ManifestSum{}
	err := t.ReadEntries(ctx, meta, func(entry *manifest.Entry) error {
		sum.Count(entry) // before each can change it
		return each(entry)
	})
	if err == nil {
		t.TotalsCache.Put(t.ManifestLocation(meta.Name), sum)
	}
	return err
}

// ReadEntries is ReadAndCacheEntries for a caller whose commit, if any, needs no such help.
func (t *Table) ReadEntries(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	return t.ReadManifestFile(ctx, meta.Name, func(data []byte) error { return manifest.ReadEntries(data, meta, each) })
}

func (t *Table) ReadIndexEntries(ctx context.Context, s *Snapshot) (entries []manifest.IndexEntry, err error) {
	if s == nil || s.IndexManifest == "" {
		return nil, nil
	}
	err = t.ReadManifestFile(ctx, s.IndexManifest, func(data []byte) (err error) {
		entries, err = manifest.ReadIndex(data)
		return err
	})
	return entries, err
}

// BatchesBy ends a batch as soon as the weights of its items reach the limit.
func BatchesBy[T any](items []T, limit int64, weight func(T) int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start, sum := 0, int64(0)
		for i, item := range items {
			sum += weight(item)
			if sum >= limit || i == len(items)-1 {
				if !yield(items[start : i+1]) {
					return
				}
				start, sum = i+1, 0
			}
		}
	}
}

// ParallelReads hides an object store's latency, and bounds how many
// manifests are in memory.
const ParallelReads = 16
