package paimon

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

const (
	defaultManifestSize = 8 << 20
	maxManifestSize     = 128 << 20
)

// mergedList is a manifest list after a full merge, which drops every DELETE
// with its ADD and keeps the large manifests that lose nothing.
type mergedList struct {
	before        []manifest.Meta
	kept, written []manifest.Meta
	dropped       map[manifest.Identity]bool
	totals        table.Amount
}

func manifestTargetSize(base *base) (int64, error) {
	numbers := base.schema.Options.Numbers()
	return min(numbers.Size("manifest.target-file-size", defaultManifestSize), maxManifestSize), numbers.Err()
}

// needsMerge is false for what a merge leaves: no DELETE, and one small manifest at most.
func needsMerge(manifests []manifest.Meta, target int64) bool {
	small := 0
	for _, meta := range manifests {
		if meta.Size < target {
			small++
		}
		if meta.Deleted > 0 || small > 1 {
			return true
		}
	}
	return false
}

// mergeManifests counts a base's live files and, if it needs it, merges its manifests.
func mergeManifests(ctx context.Context, files *metadataFiles, base *base, target, memory int64) (*mergedList, error) {
	var (
		merged  = &mergedList{before: base.manifests}
		source  = newManifestCache(files.table, memory)
		writer  = manifest.NewRollingWriter(base.schema.PartitionTypes(), manifestCodec(base), target)
		loses   = make([]bool, len(base.manifests))
		merging = needsMerge(base.manifests, target)
		err     error
	)
	merged.dropped, err = foldLive(ctx, source.read, base.manifests, func(i int, entry *manifest.Entry, live bool) {
		if loses[i] = loses[i] || !live; live {
			merged.totals = merged.totals.Plus(signedAmount(entry))
			writer.Expect(entry)
		}
	})
	if err != nil {
		return nil, err
	}
	var inputs []manifest.Meta
	for i, meta := range base.manifests {
		if !merging || !loses[i] && meta.Deleted == 0 && meta.Size >= target {
			merged.kept = append(merged.kept, meta)
		} else if meta.Added > 0 {
			inputs = append(inputs, meta)
		}
	}
	writer.Save = func(data []byte, meta manifest.Meta) error {
		meta.Name = files.newName("manifest-")
		merged.written = append(merged.written, meta)
		return files.write(ctx, meta.Name, data)
	}
	err = source.readInOrder(ctx, inputs, func(entry *manifest.Entry) error {
		if entry.Kind == manifest.Delete || merged.dropped[entry.Identity()] {
			return nil
		}
		return writer.Append(entry)
	})
	if err == nil {
		err = writer.Flush()
	}
	if err != nil {
		return nil, err
	}
	return merged, merged.verify(ctx, files.table)
}

// verify reads the new manifests back, and holds the new list to the old one's totals.
func (m *mergedList) verify(ctx context.Context, t *paimonTable) error {
	err := parallel.Each(ctx, parallelReads, m.written, func(ctx context.Context, written manifest.Meta) error {
		return t.readEntries(ctx, written, func(*manifest.Entry) error { return nil })
	})
	if files := netFiles(m.kept) + netFiles(m.written); err == nil && files != m.totals.Files {
		return fmt.Errorf("the merged manifests list %d files in place of %d", files, m.totals.Files)
	}
	return err
}

// manifestCache spares a merge, which passes over manifests up to three times,
// fetching them again, as far as its room goes.
type manifestCache struct {
	table *paimonTable

	mu   sync.Mutex
	room int64
	data map[string][]byte
}

// newManifestCache returns a cache that holds up to room bytes.
func newManifestCache(t *paimonTable, room int64) *manifestCache {
	return &manifestCache{table: t, room: room, data: map[string][]byte{}}
}

func (c *manifestCache) fetch(ctx context.Context, meta manifest.Meta) ([]byte, error) {
	c.mu.Lock()
	data, cached := c.data[meta.Name]
	c.mu.Unlock()
	if cached {
		return data, nil
	}
	err := c.table.readManifestFile(ctx, meta.Name, func(read []byte) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if data = read; int64(len(data)) <= c.room {
			c.data[meta.Name], c.room = data, c.room-int64(len(data))
		}
		return nil
	})
	return data, err
}

func (c *manifestCache) decode(data []byte, meta manifest.Meta, each func(*manifest.Entry) error) error {
	if err := manifest.ReadEntries(data, meta, each); err != nil {
		return fmt.Errorf("merging %s: %w", c.table.manifestLocation(meta.Name), err)
	}
	return nil
}

func (c *manifestCache) read(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	data, err := c.fetch(ctx, meta)
	if err != nil {
		return err
	}
	return c.decode(data, meta, each)
}

// readInOrder fetches in parallel, and decodes one entry at a time.
func (c *manifestCache) readInOrder(ctx context.Context, manifests []manifest.Meta, each func(*manifest.Entry) error) error {
	for batch := range slices.Chunk(manifests, parallelReads) {
		data, err := parallel.Map(ctx, parallelReads, batch, c.fetch)
		for i := 0; err == nil && i < len(batch); i++ {
			err = c.decode(data[i], batch[i], each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
