package merge

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite"
)

const (
	// positionBits of a row's number are its position, and the rest its input.
	positionBits = 40
	// mostPending is how many positions are added to a bitmap at once. Each AddMany allocates.
	mostPending = 4096
)

func rowNumber(input int, position int64) int64 { return int64(input)<<positionBits | position }

// deadRows gathers the rows that deletes match. Its memory follows their number, and not the inputs' size.
type deadRows struct {
	bitmaps []*roaring64.Bitmap // by input; nil if there are none
	// firsts has, by input, a sequence below which no delete has matched, or 0 if none has.
	firsts  []int64
	input   int // of the pending positions
	pending []uint64
	held    *rewrite.MemoryCharge
	bytes   int64
}

func newDeadRows(w *rewrite.Workspace, inputs int) *deadRows {
	return &deadRows{bitmaps: make([]*roaring64.Bitmap, inputs), firsts: make([]int64, inputs), held: w.Hold()}
}

func (d *deadRows) add(row, sequence int64) error {
	input := int(row >> positionBits)
	if d.firsts[input] == 0 || sequence < d.firsts[input] {
		d.firsts[input] = sequence
	}
	if input != d.input || len(d.pending) == mostPending {
		if err := d.flush(); err != nil {
			return err
		}
		d.input = input
	}
	d.pending = append(d.pending, uint64(row&(1<<positionBits-1)))
	return nil
}

func (d *deadRows) flush() error {
	if len(d.pending) == 0 {
		return nil
	}
	bitmap := d.bitmaps[d.input]
	if bitmap == nil {
		bitmap = roaring64.New()
		d.bitmaps[d.input] = bitmap
	} else {
		d.bytes -= int64(bitmap.GetSizeInBytes())
	}
	bitmap.AddMany(d.pending)
	d.pending, d.bytes = d.pending[:0], d.bytes+int64(bitmap.GetSizeInBytes())
	return d.held.Raise(2 * d.bytes) // its lists grow in steps
}
