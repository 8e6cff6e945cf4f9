package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/deletionvector"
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

// EditBuckets takes the parent's index files with some buckets changed. Each of those gets one
// file for all its vectors, since Java would let a second one replace the first.
func (e *IndexEdit) EditBuckets(ctx context.Context, edits map[meta.BucketKey]BucketEdit) error {
	indexes, err := e.parentEntries(ctx)
	if err != nil {
		return err
	}
	replaced := map[meta.BucketKey][]manifest.IndexEntry{}
	for _, index := range indexes {
		bucket := meta.BucketOfIndex(&index)
		if _, isEdited := edits[bucket]; isEdited && index.Type == manifest.DeletionVectorIndex {
			replaced[bucket] = append(replaced[bucket], index)
		} else {
			e.Entries = append(e.Entries, index)
		}
	}
	for bucket, edit := range edits {
		if err := e.editBucket(ctx, bucket, replaced[bucket], edit); err != nil {
			return err
		}
	}
	return nil
}

func (e *IndexEdit) editBucket(ctx context.Context, bucket meta.BucketKey, indexes []manifest.IndexEntry, edit BucketEdit) error {
	file := &VectorFile{}
	edit.Masked = maps.Clone(edit.Masked) // those that are still to be written
	for i := range indexes {
		location := e.Location(&indexes[i], e.Dirs[bucket])
		if err := e.editVectors(ctx, file, &indexes[i], location, edit); err != nil {
			return fmt.Errorf("reading %s: %w", location, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edit.Masked)) {
		if err := e.encode(file, name, edit.Masked[name]); err != nil {
			return err
		}
	}
	if len(file.vectors) == 0 {
		return nil
	}
	if len(file.data) > maxVectorFileBytes {
		return fault.Unsupportedf("a bucket's deletion vectors would pass %d MiB; run compact --full", maxVectorFileBytes>>20)
	}
	e.Open[bucket] = file
	return e.flush(ctx, bucket)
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
