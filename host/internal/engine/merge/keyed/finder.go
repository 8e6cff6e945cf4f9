package keyed

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Finder looks ascending keys up in one sorted run.
type Finder struct {
	w     *rewrite.Workspace
	run   []File
	shape *shape

	file    int
	source  *rewrite.Files
	deleted *roaring64.Bitmap
	at      record
}

// NewFinder looks keys up in a sorted run: files in key order whose ranges do not overlap.
// key lays out the key's columns alone, in key order.
func NewFinder(w *rewrite.Workspace, run []File, key *column.Layout) *Finder {
	return &Finder{w: w, run: run, shape: &shape{layout: key, key: key.Leaves}}
}

// Find looks for the given rows of keys, a batch in the key layout. The rows ascend, and their keys are
// distinct and ascend, also from call to call. It calls hit, in order, for each key that the run has and
// that File.Input.Deleted does not mask. file indexes the run; position is physical, from 0.
func (f *Finder) Find(ctx context.Context, keys *column.Batch, rows []int, hit func(row, file int, position int64)) error {
	for len(rows) > 0 && f.file < len(f.run) {
		if f.at.batch == nil || f.at.row == f.at.batch.Rows {
			if err := f.load(ctx); err != nil {
				return err
			}
			continue
		}
		order := f.shape.compareKeys(f.at, record{batch: keys, row: rows[0]})
		position := f.source.Place().Position + int64(f.at.row)
		if order == 0 && (f.deleted == nil || !f.deleted.Contains(uint64(position))) {
			hit(rows[0], f.file, position)
		}
		if order <= 0 {
			f.at.row++
		}
		if order >= 0 {
			rows = rows[1:]
		}
	}
	return nil
}

func (f *Finder) load(ctx context.Context) (err error) {
	if f.source == nil {
		input := f.run[f.file].Input
		if f.deleted = nil; input.Deleted != nil {
			if f.deleted, err = input.Deleted(ctx, f.w); err != nil {
				return err
			}
		}
		input.Deleted, input.Only = nil, nil
		f.source = f.w.Open([]rewrite.Input{input}, f.shape.layout)
	}
	f.at.row = 0
	if f.at.batch, err = f.source.Next(ctx); err == nil && f.at.batch == nil {
		f.file, f.source = f.file+1, nil
	}
	return err
}

// Close gives back the finder's memory.
func (f *Finder) Close() {
	if f.source != nil {
		f.source.Close()
	}
}
