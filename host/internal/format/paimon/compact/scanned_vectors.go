package compact

import (
	"context"
	"path"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// scannedVectors is the vectors of a scan. It remembers what those that were read
// held, since their index files can be replaced and expire before a commit.
type scannedVectors struct {
	scan.VectorFiles
	of map[meta.VectorKey]scan.Vector

	mu      sync.Mutex
	applied map[*scan.LiveFile]vectorContent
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

func newScannedVectors(s *scan.Scan) (*scannedVectors, error) {
	files := scan.VectorFiles{Table: s.Branch.Table, InDataDir: s.Schemas.Current.Options.Bool(meta.IndexInDataDirOption, false)}
	vectors, err := scan.VectorsIn(s.Indexes)
	return &scannedVectors{VectorFiles: files, of: vectors, applied: map[*scan.LiveFile]vectorContent{}}, err
}

// loader returns nil for a file without a vector.
func (s *scannedVectors) loader(file *scan.LiveFile, bucketDir string) rewrite.Positions {
	v, exists := s.of[file.VectorKey()]
	if !exists {
		return nil
	}
	return func(ctx context.Context, _ *rewrite.Workspace) (*roaring64.Bitmap, error) {
		positions, err := s.Read(ctx, v, bucketDir, file.Rows)
		if err != nil {
			return nil, err
		}
		content, err := contentOf(positions)
		s.noteApplied(file, content)
		return positions, err
	}
}

func (c *appendCompaction) HasDeletesIn(file *table.File, location string) bool {
	v, exists := c.vectors.of[scan.LiveFileOf(file).VectorKey()]
	return exists && path.Base(c.vectors.Location(v.Index, "")) == path.Base(location)
}

func (c *keyedCompaction) HasDeletesIn(file *table.File, location string) bool {
	return c.plain.HasDeletesIn(file, location)
}

func (s *scannedVectors) noteApplied(file *scan.LiveFile, content vectorContent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied[file] = content
}

// appliedTo returns what the rewrite of a file left out.
func (s *scannedVectors) appliedTo(file *scan.LiveFile) vectorContent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied[file]
}
