package keyed

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite"
)

// Lookup finds, for each key that has a record that is not settled, its value in the
// runs that the merge leaves alone.
type Lookup struct {
	// Runs are newest first, and their files are settled.
	Runs [][]File
	// Overrides says that the new records win whatever is found, so that no value is read.
	Overrides bool
	// Found, if set, is told of the rows that were found, by their file's location. It
	// is told again if the task starts again.
	Found func(positions map[string]*roaring64.Bitmap)
}

// olderValues is what a lookup adds to a merge.
type olderValues struct {
	// files give the rows that were found.
	files []File
	// takenKeys stands in for them under FirstRow, where it only matters that a key exists.
	// It counts, from 0, the keys that have a record that is not settled.
	takenKeys *roaring64.Bitmap
}

func (m *Merge) lookUp(ctx context.Context, w *rewrite.Workspace) (older olderValues, _ error) {
	if m.Lookup == nil || len(m.Lookup.Runs) == 0 {
		return older, nil
	}
	s := &search{
		wanted: slices.DeleteFunc(slices.Clone(m.Files), func(f File) bool { return f.Settled }),
		runs:   slices.Clone(m.Lookup.Runs), firstHit: true,
	}
	if err := s.run(ctx, w, m); err != nil {
		return older, err
	}
	positions := map[string]*roaring64.Bitmap{}
	for _, hit := range s.hits() {
		positions[hit.Input.Location] = hit.positions
		older.files = append(older.files, hit.foundRows())
	}
	if m.Lookup.Found != nil {
		m.Lookup.Found(positions)
	}
	switch {
	case m.Rules.Engine == FirstRow:
		return olderValues{takenKeys: &s.foundKeys}, nil
	case m.Lookup.Overrides:
		return olderValues{}, nil
	default:
		return older, nil
	}
}

// hasSettledRecords reports whether the merge may have to tell them from the others.
func (m *Merge) hasSettledRecords() bool {
	return m.Lookup != nil || m.Changelog != nil || slices.ContainsFunc(m.Files, func(f File) bool { return f.Settled })
}
