package paimon

import (
	"context"
	"fmt"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
)

// vectorKey names the data file that a deletion vector applies to.
type vectorKey struct {
	bucketKey
	name string
}

func (f *liveFile) vectorKey() vectorKey { return vectorKey{f.bucket.bucketKey, f.name()} }

func bucketOfIndex(index *manifest.IndexEntry) bucketKey {
	return bucketKey{string(index.Partition), index.Bucket}
}

// vector is a deletion vector's place in an index file.
type vector struct {
	*manifest.DeletionVector
	index *manifest.IndexEntry
}

func (v vector) sameAs(other vector) bool {
	return v.index.Name == other.index.Name && v.Offset == other.Offset
}

// vectorsIn returns an index manifest's vectors.
func vectorsIn(indexes []manifest.IndexEntry) (map[vectorKey]vector, error) {
	vectors := map[vectorKey]vector{}
	for i := range indexes {
		index := &indexes[i]
		if index.Kind != manifest.Add || !isPlainName(index.Name) {
			return nil, fmt.Errorf("the index manifest is damaged: it has an entry of kind %d for %q", index.Kind, index.Name)
		}
		bucket := bucketOfIndex(index)
		for _, v := range index.Vectors {
			if v == nil {
				return nil, fmt.Errorf("the index manifest is damaged: %s has a null deletion vector", index.Name)
			}
			key := vectorKey{bucket, v.DataFile}
			if _, twice := vectors[key]; twice {
				return nil, fmt.Errorf("the index manifest is damaged: %q has two deletion vectors", v.DataFile)
			}
			vectors[key] = vector{v, index}
		}
	}
	return vectors, nil
}

// span is how many bytes from its offset hold the vector's frame. The recorded
// length leaves out the overhead of a 32-bit frame, and not that of a 64-bit one.
func (v vector) span() (int64, error) {
	offset, length := int64(v.Offset), int64(v.Length)
	if offset < 1 || length < 0 || length > deletionvector.MaxBytes || offset+length > v.index.Size {
		return 0, fmt.Errorf("%d bytes at offset %d are not a deletion vector in a file of %d bytes", length, offset, v.index.Size)
	}
	return min(length+deletionvector.Overhead, v.index.Size-offset), nil
}

// frameIn cuts the vector's frame from the bytes of its span.
func (v vector) frameIn(span []byte) ([]byte, error) {
	width, size, err := deletionvector.Inspect(span)
	if err != nil {
		return nil, err
	}
	if size > len(span) || recordedLength(size, width) != v.Length {
		return nil, fmt.Errorf("the deletion vector has %d bytes, but its entry records %d", recordedLength(size, width), v.Length)
	}
	return span[:size], nil
}

func recordedLength(frameSize int, width deletionvector.Width) int32 {
	if width == deletionvector.Bits32 {
		frameSize -= deletionvector.Overhead
	}
	return int32(frameSize)
}

// vectorFiles finds and reads a table's index files of deletion vectors.
type vectorFiles struct {
	table     *paimonTable
	inDataDir bool
}

func (f vectorFiles) location(index *manifest.IndexEntry, bucketDir string) string {
	switch {
	case index.ExternalPath != nil:
		return *index.ExternalPath
	case f.inDataDir:
		return store.Join(f.table.location, bucketDir, index.Name)
	default:
		return store.Join(f.table.location, "index", index.Name)
	}
}

// read returns the deleted positions of a file of so many rows.
func (f vectorFiles) read(ctx context.Context, v vector, bucketDir string, rows int64) (_ *roaring64.Bitmap, err error) {
	location := f.location(v.index, bucketDir)
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading the deletion vector of %s in %s: %w", v.DataFile, location, err)
		}
	}()
	size, err := v.span()
	if err != nil {
		return nil, err
	}
	span := make([]byte, size)
	if err := f.table.store.ReadAt(ctx, location, span, int64(v.Offset)); err != nil {
		return nil, err
	}
	frame, err := v.frameIn(span)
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

// scannedVectors is the vectors of a scan. It remembers what those that were read
// held, since their index files can be replaced and expire before a commit.
type scannedVectors struct {
	vectorFiles
	of map[vectorKey]vector

	mu      sync.Mutex
	applied map[*liveFile]vectorContent
}

// vectorContent is equal for vectors that delete the same rows. No vector is zero.
type vectorContent struct {
	rows   int64
	digest xxh3.Uint128
}

func contentOf(positions *roaring64.Bitmap) (vectorContent, error) {
	if positions.IsEmpty() {
		return vectorContent{}, nil
	}
	frame, err := deletionvector.Encode(positions, deletionvector.Bits64)
	return vectorContent{int64(positions.GetCardinality()), xxh3.Hash128(frame)}, err
}

func newScannedVectors(s *scan) (*scannedVectors, error) {
	files := vectorFiles{s.branch.paimonTable, s.schemas.current.Options.Bool(indexInDataDirOption, false)}
	vectors, err := vectorsIn(s.indexes)
	return &scannedVectors{vectorFiles: files, of: vectors, applied: map[*liveFile]vectorContent{}}, err
}

// loader returns nil for a file without a vector.
func (s *scannedVectors) loader(file *liveFile, bucketDir string) rewrite.Positions {
	v, exists := s.of[file.vectorKey()]
	if !exists {
		return nil
	}
	return func(ctx context.Context, _ *rewrite.Workspace) (*roaring64.Bitmap, error) {
		positions, err := s.read(ctx, v, bucketDir, file.Rows)
		if err != nil {
			return nil, err
		}
		content, err := contentOf(positions)
		s.noteApplied(file, content)
		return positions, err
	}
}

func (s *scannedVectors) noteApplied(file *liveFile, content vectorContent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied[file] = content
}

// appliedTo returns what the rewrite of a file left out.
func (s *scannedVectors) appliedTo(file *liveFile) vectorContent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied[file]
}
