package paimon

import (
	"context"
	"fmt"
	"iter"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
)

func (t *paimonTable) manifestLocation(name string) string {
	return store.Join(t.location, "manifest", name)
}

// readManifestFile decodes one file of the manifest folder.
func (t *paimonTable) readManifestFile(ctx context.Context, name string, decode func([]byte) error) error {
	if !isPlainName(name) {
		return fmt.Errorf("the table at %s is damaged: %q is not the name of a manifest", t.location, name)
	}
	data, err := t.store.Read(ctx, t.manifestLocation(name), manifest.MaxFileBytes)
	if err != nil {
		return err
	}
	if err := decode(data); err != nil {
		return &damagedError{location: t.manifestLocation(name), cause: err, whileReading: true}
	}
	return nil
}

// manifests returns a snapshot's base manifests, then its delta manifests.
func (t *paimonTable) manifests(ctx context.Context, s *snapshot) ([]manifest.Meta, error) {
	if s == nil {
		return nil, nil
	}
	base, delta, err := t.manifestLists(ctx, s)
	return append(base, delta...), err
}

func (t *paimonTable) manifestLists(ctx context.Context, s *snapshot) (base, delta []manifest.Meta, err error) {
	if base, err = t.manifestList(ctx, s.BaseManifestList, s.BaseManifestListSize); err != nil {
		return nil, nil, err
	}
	delta, err = t.manifestList(ctx, s.DeltaManifestList, s.DeltaManifestListSize)
	return base, delta, err
}

func (t *paimonTable) manifestList(ctx context.Context, name string, size *int64) (list []manifest.Meta, err error) {
	err = t.readManifestFile(ctx, name, func(data []byte) (err error) {
		// An Avro file that is cut between two blocks still decodes.
		if size != nil && *size != int64(len(data)) {
			return fmt.Errorf("the list has %d bytes, but its snapshot records %d", len(data), *size)
		}
		list, err = manifest.ReadList(data)
		return err
	})
	return list, err
}

// eachEntry reads a manifest, and remembers its sum for the totals of a commit.
func (t *paimonTable) eachEntry(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	sum := &manifestSum{}
	err := t.readEntries(ctx, meta, func(entry *manifest.Entry) error {
		sum.count(entry) // before each can change it
		return each(entry)
	})
	if err == nil {
		t.totalsCache.remember(t.manifestLocation(meta.Name), sum)
	}
	return err
}

// readEntries is eachEntry for a caller whose commit, if any, needs no such help.
func (t *paimonTable) readEntries(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	return t.readManifestFile(ctx, meta.Name, func(data []byte) error { return manifest.ReadEntries(data, meta, each) })
}

func (t *paimonTable) indexEntries(ctx context.Context, s *snapshot) (entries []manifest.IndexEntry, err error) {
	if s == nil || s.IndexManifest == "" {
		return nil, nil
	}
	err = t.readManifestFile(ctx, s.IndexManifest, func(data []byte) (err error) {
		entries, err = manifest.ReadIndex(data)
		return err
	})
	return entries, err
}

// batchesBySize cuts a list into runs whose entries fit in memory together.
func batchesBySize(list []manifest.Meta) iter.Seq[[]manifest.Meta] {
	const entriesInBatch = 50_000
	return batchesBy(list, entriesInBatch, func(m manifest.Meta) int64 { return m.Added + m.Deleted })
}

// batchesBy ends a batch as soon as the weights of its items reach the limit.
func batchesBy[T any](items []T, limit int64, weight func(T) int64) iter.Seq[[]T] {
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
