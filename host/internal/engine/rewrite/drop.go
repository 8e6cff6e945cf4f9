package rewrite

import (
	"context"
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite/column"
)

// Dropper removes rows by position from consecutive batches. A nil one removes none.
type Dropper struct {
	all       *roaring64.Bitmap
	positions roaring64.IntPeekable64
	size      int64
	held      *MemoryCharge
	kept      []column.Range
	batch     *column.Batch
}

// NewDropper loads the positions, if there is a loader, and charges for them.
func (w *Workspace) NewDropper(ctx context.Context, load Positions, layout *column.Layout) (*Dropper, error) {
	if load == nil {
		return nil, nil
	}
	positions, err := load(ctx, w)
	if err != nil {
		return nil, fmt.Errorf("loading its deleted rows: %w", err)
	}
	if positions == nil || positions.IsEmpty() {
		return nil, nil
	}
	d := &Dropper{positions: positions.Iterator(), size: int64(positions.GetSizeInBytes()), held: w.Hold(), batch: column.NewBatch(layout.Leaves)}
	d.all = positions
	return d, d.held.Raise(d.size)
}

// has returns what tells whether a row is among those to drop, or nil if none is.
func (d *Dropper) has() func(position int64) bool {
	if d == nil {
		return nil
	}
	all := d.all
	return func(position int64) bool { return all.Contains(uint64(position)) }
}

// before takes the next positions, up to the given one.
func (d *Dropper) before(end int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for d != nil && d.positions.HasNext() && d.positions.PeekNext() < uint64(end) && yield(int64(d.positions.Next())) {
		}
	}
}

// Drop returns what is left, which may be no rows, of the batch that starts at a
// position. It is valid until the next call.
func (d *Dropper) Drop(batch *column.Batch, position int64) (*column.Batch, error) {
	if d == nil {
		return batch, nil
	}
	from, end := 0, position+int64(batch.Rows)
	d.kept = d.kept[:0]
	for deleted := range d.before(end) {
		row := int(deleted - position)
		if row > from {
			d.kept = append(d.kept, column.Range{From: from, To: row})
		}
		from = row + 1
	}
	if from == 0 {
		return batch, nil
	}
	d.kept = append(d.kept, column.Range{From: from, To: batch.Rows})
	d.batch.Reset()
	d.batch.AppendRanges(batch, d.kept)
	return d.batch, d.held.Raise(d.size + d.batch.OwnFootprint())
}

// Release gives back its memory.
func (d *Dropper) Release() {
	if d != nil {
		d.held.Release()
	}
}
