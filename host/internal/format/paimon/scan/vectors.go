package scan

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

func (f *LiveFile) VectorKey() meta.VectorKey {
	return meta.VectorKey{BucketKey: f.Bucket.BucketKey, Name: f.Name()}
}

// Vector is a deletion vector's place in an index file.
type Vector struct {
	*manifest.DeletionVector
	Index *manifest.IndexEntry
}

func (v Vector) SameAs(other Vector) bool {
	return v.Index.Name == other.Index.Name && v.Offset == other.Offset
}

// VectorsIn returns an index manifest's vectors.
func VectorsIn(indexes []manifest.IndexEntry) (map[meta.VectorKey]Vector, error) {
	vectors := map[meta.VectorKey]Vector{}
	for i := range indexes {
		index := &indexes[i]
		if index.Kind != manifest.Add || !meta.IsPlainName(index.Name) {
			return nil, fmt.Errorf("the index manifest is damaged: it has an entry of kind %d for %q", index.Kind, index.Name)
		}
		bucket := meta.BucketOfIndex(index)
		for _, v := range index.Vectors {
			if v == nil {
				return nil, fmt.Errorf("the index manifest is damaged: %s has a null deletion vector", index.Name)
			}
			key := meta.VectorKey{BucketKey: bucket, Name: v.DataFile}
			if _, twice := vectors[key]; twice {
				return nil, fmt.Errorf("the index manifest is damaged: %q has two deletion vectors", v.DataFile)
			}
			vectors[key] = Vector{v, index}
		}
	}
	return vectors, nil
}

// Span is how many bytes from its offset hold the vector's frame. The recorded
// length leaves out the overhead of a 32-bit frame, and not that of a 64-bit one.
func (v Vector) Span() (int64, error) {
	offset, length := int64(v.Offset), int64(v.Length)
	if offset < 1 || length < 0 || length > deletionvector.MaxBytes || offset+length > v.Index.Size {
		return 0, fmt.Errorf("%d bytes at offset %d are not a deletion vector in a file of %d bytes", length, offset, v.Index.Size)
	}
	return min(length+deletionvector.Overhead, v.Index.Size-offset), nil
}

// FrameIn cuts the vector's frame from the bytes of its span.
func (v Vector) FrameIn(span []byte) ([]byte, error) {
	width, size, err := deletionvector.Inspect(span)
	if err != nil {
		return nil, err
	}
	if size > len(span) || RecordedLength(size, width) != v.Length {
		return nil, fmt.Errorf("the deletion vector has %d bytes, but its entry records %d", RecordedLength(size, width), v.Length)
	}
	return span[:size], nil
}

func RecordedLength(frameSize int, width deletionvector.Width) int32 {
	if width == deletionvector.Bits32 {
		frameSize -= deletionvector.Overhead
	}
	return int32(frameSize)
}

// VectorFiles finds and reads a table's index files of deletion vectors.
type VectorFiles struct {
	Table     *meta.Table
	InDataDir bool
}

func (f VectorFiles) Location(index *manifest.IndexEntry, bucketDir string) string {
	switch {
	case index.ExternalPath != nil:
		return *index.ExternalPath
	case f.InDataDir:
		return store.Join(f.Table.Location(), bucketDir, index.Name)
	default:
		return store.Join(f.Table.Location(), "index", index.Name)
	}
}

// Read returns the deleted positions of a file of so many rows.
func (f VectorFiles) Read(ctx context.Context, v Vector, bucketDir string, rows int64) (_ *roaring64.Bitmap, err error) {
	location := f.Location(v.Index, bucketDir)
	defer func() {
		if err != nil {
			err = fmt.Errorf("the deletion vector of %s: %w", v.DataFile, &rewrite.ReadError{Name: location, Err: err})
		}
	}()
	size, err := v.Span()
	if err != nil {
		return nil, err
	}
	span, err := rewrite.ReadRange(ctx, f.Table.Store(), location, int64(v.Offset), size)
	if err != nil {
		return nil, err
	}
	frame, err := v.FrameIn(span)
	if err != nil {
		return nil, err
	}
	positions, _, err := deletionvector.Decode(frame)
	switch {
	case err != nil:
		return nil, err
	case v.Cardinality != nil && *v.Cardinality != int64(positions.GetCardinality()):
		return nil, fmt.Errorf("it deletes %d rows, but its entry records %d", positions.GetCardinality(), *v.Cardinality)
	case !positions.IsEmpty() && positions.Maximum() >= uint64(rows):
		return nil, fmt.Errorf("it deletes row %d of a file of %d rows", positions.Maximum(), rows)
	}
	return positions, nil
}
