package meta

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
)

// ManifestCache keeps manifests in memory up to a limit, for callers that decode them more than
// once.
type ManifestCache struct {
	table *Table

	mu   sync.Mutex
	room int64
	data map[string][]byte
}

// NewManifestCache returns a cache that holds up to room bytes.
func NewManifestCache(t *Table, room int64) *ManifestCache {
	return &ManifestCache{table: t, room: room, data: map[string][]byte{}}
}

func (c *ManifestCache) Fetch(ctx context.Context, meta manifest.Meta) ([]byte, error) {
	c.mu.Lock()
	data, cached := c.data[meta.Name]
	c.mu.Unlock()
	if cached {
		return data, nil
	}
	err := c.table.ReadManifestFile(ctx, meta.Name, func(read []byte) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		data = read
		if int64(len(data)) <= c.room {
			c.data[meta.Name], c.room = data, c.room-int64(len(data))
		}
		return nil
	})
	return data, err
}

func (c *ManifestCache) decode(data []byte, meta manifest.Meta, each func(*manifest.Entry) error) error {
	if err := manifest.ReadEntries(data, meta, each); err != nil {
		return fmt.Errorf("merging %s: %w", c.table.ManifestLocation(meta.Name), err)
	}
	return nil
}

func (c *ManifestCache) Read(ctx context.Context, meta manifest.Meta, each func(*manifest.Entry) error) error {
	data, err := c.Fetch(ctx, meta)
	if err != nil {
		return err
	}
	return c.decode(data, meta, each)
}

// ReadInOrder fetches in parallel, and decodes one entry at a time.
func (c *ManifestCache) ReadInOrder(ctx context.Context, manifests []manifest.Meta, each func(*manifest.Entry) error) error {
	for batch := range slices.Chunk(manifests, ParallelReads) {
		data, err := parallel.Map(ctx, ParallelReads, batch, c.Fetch)
		for i := 0; err == nil && i < len(batch); i++ {
			err = c.decode(data[i], batch[i], each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
