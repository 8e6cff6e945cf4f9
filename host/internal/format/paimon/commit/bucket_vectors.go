package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/semaphore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
)

// Masks are positions of rows, by the name of their data file.
type Masks map[string]*roaring64.Bitmap

// BucketEdit is what a compaction does to the vectors of a primary-key bucket.
type BucketEdit struct {
	// Removed has the names of the data files that go.
	Removed map[string]bool
	// Masked are rows that newer records have replaced.
	Masked Masks
}

// BucketVectors has the new index file of each edited bucket, or nil if it has no vectors left.
type BucketVectors map[meta.BucketKey]*manifest.IndexEntry

// WriteBuckets writes one file for all the vectors of each bucket, since Java would let a second
// one replace the first. It takes the index entries of the base.
func (e *IndexEdit) WriteBuckets(ctx context.Context, indexes []manifest.IndexEntry, edits map[meta.BucketKey]BucketEdit) (BucketVectors, error) {
	replaced := map[meta.BucketKey][]manifest.IndexEntry{}
	for _, index := range indexes {
		if bucket := meta.BucketOfIndex(&index); index.Type == manifest.DeletionVectorIndex {
			replaced[bucket] = append(replaced[bucket], index)
		}
	}
	buckets := slices.Collect(maps.Keys(edits))
	written := make([]*manifest.IndexEntry, len(buckets))
	// The files are held in memory, so large ones go one at a time.
	turns := semaphore.NewWeighted(vectorBytesAtOnce)
	err := parallel.Range(ctx, meta.ParallelReads, len(buckets), func(ctx context.Context, i int) (err error) {
		var size int64
		for _, index := range replaced[buckets[i]] {
			size = min(size+max(index.Size, 0), vectorBytesAtOnce)
		}
		if err := turns.Acquire(ctx, size); err != nil {
			return err
		}
		defer turns.Release(size)
		written[i], err = e.writeBucket(ctx, buckets[i], replaced[buckets[i]], edits[buckets[i]])
		return err
	})
	vectors := BucketVectors{}
	for i, bucket := range buckets {
		vectors[bucket] = written[i]
	}
	return vectors, err
}

const vectorBytesAtOnce = 16 << 20

// ReplaceBuckets takes the parent's index files, with other vectors for some buckets.
func (e *IndexEdit) ReplaceBuckets(ctx context.Context, vectors BucketVectors) error {
	indexes, err := e.parentEntries(ctx)
	e.Entries = slices.DeleteFunc(indexes, func(index manifest.IndexEntry) bool {
		_, isReplaced := vectors[meta.BucketOfIndex(&index)]
		return isReplaced && index.Type == manifest.DeletionVectorIndex
	})
	for _, index := range vectors {
		if index != nil {
			e.Entries = append(e.Entries, *index)
		}
	}
	return err
}

func (e *IndexEdit) writeBucket(ctx context.Context, bucket meta.BucketKey, indexes []manifest.IndexEntry, edit BucketEdit) (*manifest.IndexEntry, error) {
	file := &VectorFile{}
	edit.Masked = maps.Clone(edit.Masked) // those that are still to be written
	for i := range indexes {
		location := e.Location(&indexes[i], e.Dirs[bucket])
		if err := e.editVectors(ctx, file, &indexes[i], location, edit); err != nil {
			return nil, &rewrite.ReadError{Name: location, Err: err}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edit.Masked)) {
		if err := e.encode(file, name, edit.Masked[name]); err != nil {
			return nil, err
		}
	}
	if len(file.vectors) == 0 {
		return nil, nil
	}
	if len(file.data) > maxVectorFileBytes {
		return nil, fault.Unsupportedf("a bucket's deletion vectors would pass %d MiB; run compact --full", maxVectorFileBytes>>20)
	}
	entry := vectorEntry(bucket)
	return &entry, e.store(ctx, &entry, file)
}

// editVectors copies an index file's vectors, and takes from the edit the masks that it adds to them.
func (e *IndexEdit) editVectors(ctx context.Context, file *VectorFile, index *manifest.IndexEntry, location string, edit BucketEdit) error {
	kept := slices.DeleteFunc(slices.Clone(index.Vectors), func(v *manifest.DeletionVector) bool { return edit.Removed[v.DataFile] })
	if len(kept) == 0 {
		return nil
	}
	data, err := e.readVectorFile(ctx, index, location)
	if err != nil {
		return err
	}
	for _, place := range kept {
		frame, width, err := verifiedFrame(scan.Vector{DeletionVector: place, Index: index}, data)
		if err != nil {
			return fmt.Errorf("the vector of %s: %w", place.DataFile, err)
		}
		masked := edit.Masked[place.DataFile]
		if masked == nil {
			file.add(place.DataFile, frame, width, place.Cardinality)
			continue
		}
		positions, _, err := deletionvector.Decode(frame)
		if err != nil {
			return fmt.Errorf("the vector of %s: %w", place.DataFile, err)
		}
		positions.Or(masked)
		delete(edit.Masked, place.DataFile)
		if err := e.encode(file, place.DataFile, positions); err != nil {
			return err
		}
	}
	return nil
}
