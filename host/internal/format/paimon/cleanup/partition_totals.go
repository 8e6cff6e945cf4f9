package cleanup

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// partitionContent is what some manifest entries add up to in one partition.
type partitionContent struct {
	files, rows, bytes int64
	// digest sums the identities of the files added, less those deleted. It depends on
	// the live files alone, however the manifests have been merged.
	digest [2]uint64
	// lastWritten and lastCompacted are wall times. As in Java, deleted files count.
	lastWritten, lastCompacted time.Time
	undated                    bool
}

func contentOfEntry(entry *manifest.Entry) partitionContent {
	identity, file := entry.Identity(), &entry.File
	c := partitionContent{
		files: 1, rows: file.Rows, bytes: file.Size,
		digest: [2]uint64{binary.LittleEndian.Uint64(identity[:8]), binary.LittleEndian.Uint64(identity[8:])},
	}
	if entry.Kind == manifest.Delete {
		c.files, c.rows, c.bytes, c.digest = -1, -c.rows, -c.bytes, [2]uint64{-c.digest[0], -c.digest[1]}
	}
	switch {
	case file.Created == nil:
		c.undated = true
	case file.Source != nil && *file.Source == manifest.SourceCompact:
		c.lastCompacted = file.Created.UTC()
	default:
		c.lastWritten = file.Created.UTC()
	}
	return c
}

func (c partitionContent) plus(other partitionContent) partitionContent {
	return partitionContent{
		files: c.files + other.files, rows: c.rows + other.rows, bytes: c.bytes + other.bytes,
		digest:      [2]uint64{c.digest[0] + other.digest[0], c.digest[1] + other.digest[1]},
		lastWritten: laterOf(c.lastWritten, other.lastWritten), lastCompacted: laterOf(c.lastCompacted, other.lastCompacted),
		undated: c.undated || other.undated,
	}
}

func laterOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// partitionTotals sums manifests by partition, and keeps nothing for each file. It is
// keyed by a manifest's name, and then by a partition's binary row.
type partitionTotals map[string]map[string]partitionContent

func (c partitionTotals) count(ctx context.Context, b *meta.Branch, manifests []manifest.Meta) (map[string]partitionContent, error) {
	err := meta.FoldUnread(ctx, b.ReadAndCacheEntries, manifests, c, func(sums *map[string]partitionContent, entry *manifest.Entry) {
		if *sums == nil {
			*sums = map[string]partitionContent{}
		}
		row := string(entry.Partition)
		(*sums)[row] = (*sums)[row].plus(contentOfEntry(entry))
	})
	if err != nil {
		return nil, err
	}
	total := map[string]partitionContent{}
	for _, meta := range manifests {
		for row, content := range c[meta.Name] {
			total[row] = total[row].plus(content)
		}
	}
	return total, nil
}

// touching returns those of some counted manifests that have an entry in one of the partitions.
func (c partitionTotals) touching(manifests []manifest.Meta, rows map[string]bool) []manifest.Meta {
	return slices.DeleteFunc(slices.Clone(manifests), func(m manifest.Meta) bool {
		for row := range c[m.Name] {
			if rows[row] {
				return false
			}
		}
		return true
	})
}
