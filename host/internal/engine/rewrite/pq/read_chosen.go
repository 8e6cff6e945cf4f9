package pq

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite/column"
)

// choice is the rows that a Reader is restricted to.
type choice struct {
	waiting roaring64.IntPeekable64 // those of later row groups, after SelectRows
	pruner  Pruner                  // after SelectPruned

	groupStart, groupRows int64
	inGroup               rowSet
	given                 int64   // the row of the group after the last batch's last
	positions             []int64 // of the last batch's rows, in the file
	held                  holding
}

// rowSet has a bit for each row of a group.
type rowSet []uint64

// first returns the first row in from..to that is in the set, or to.
func (s rowSet) first(from, to int64) int64 { return s.firstUnlike(0, from, to) }

// firstMissing returns the first row in from..to that is not in the set, or to.
func (s rowSet) firstMissing(from, to int64) int64 { return s.firstUnlike(^uint64(0), from, to) }

func (s rowSet) firstUnlike(pattern uint64, from, to int64) int64 {
	for ; from < to; from = from&^63 + 64 {
		if word := (s[from>>6] ^ pattern) >> (from & 63); word != 0 {
			return min(from+int64(bits.TrailingZeros64(word)), to)
		}
	}
	return to
}

// SelectRows is Select for the rows at some positions, which must lie in the file. Only
// the row groups and pages that have them are read.
func (r *Reader) SelectRows(f *File, leaves []*column.Leaf, positions *roaring64.Bitmap) {
	r.Select(f, leaves)
	r.choice.waiting, r.choice.groupStart, r.choice.groupRows = positions.Iterator(), 0, 0
}

// Positions returns where the rows of the last batch are in the file, after SelectRows.
func (r *Reader) Positions() []int64 { return r.choice.positions }

// nextGroup moves on to a row group, and counts its chosen rows.
func (c *choice) nextGroup(resources Resources, rows int64, batchRows int) (chosen int64, err error) {
	c.advance(rows)
	hasMore := func() bool { return c.waiting.HasNext() && c.waiting.PeekNext() < uint64(c.groupStart+rows) }
	if !hasMore() {
		return 0, nil
	}
	if err := c.clear(resources, batchRows); err != nil {
		return 0, err
	}
	for ; hasMore(); chosen++ {
		row := int64(c.waiting.Next()) - c.groupStart
		c.inGroup[row>>6] |= 1 << (row & 63)
	}
	return chosen, nil
}

func (c *choice) advance(rows int64) {
	c.groupStart += c.groupRows
	c.groupRows, c.given = rows, 0
}

// clear makes room for the current group's set, and for so many positions.
func (c *choice) clear(resources Resources, positions int) error {
	if err := c.held.raise(resources, c.groupRows/4+16*int64(positions)); err != nil {
		return err
	}
	clear(sized((*[]uint64)(&c.inGroup), int(c.groupRows/64+1)))
	return nil
}

// give notes the positions of a batch of so many rows.
func (c *choice) give(rows int) {
	for i := range sized(&c.positions, rows) {
		row := c.inGroup.first(c.given, c.groupRows)
		c.positions[i], c.given = c.groupStart+row, row+1
	}
}

// fill decodes chosen rows until a lane has so many ahead, or its allowance.
func (c *choice) fill(ctx context.Context, l *lane, rows int) error {
	for l.ahead.Rows < rows && (l.ahead.Rows == 0 || l.ahead.Bytes() < l.allowance) {
		from := c.inGroup.first(l.seeker.row, c.groupRows)
		to := c.inGroup.firstMissing(from, min(from+int64(rows-l.ahead.Rows), c.groupRows))
		if from == to {
			return errRowCount
		}
		if err := l.seeker.read(ctx, l.ahead, from, to); err != nil {
			return err
		}
	}
	return nil
}

// startSeeking makes the lanes ready to read the chosen rows of the current group.
func (r *Reader) startSeeking(ctx context.Context, lanes []*lane) error {
	r.shared.forget()
	for i, l := range lanes {
		s := &l.seeker
		if err := s.begin(ctx, r, r.file, &l.cursor, r.choice.groupRows); err != nil {
			return inColumn(r.leaves[i], err)
		}
		s.isWanted = func(page int) bool {
			at := s.pages[page]
			return r.choice.inGroup.first(at.from, at.to) < at.to
		}
	}
	if !r.file.bytes.Remote {
		return nil
	}
	list, fits := r.planGroup(lanes)
	if !fits {
		return nil // each column fetches its share at a time
	}
	return r.shared.fetch(ctx, r.resources, r.file.bytes, list)
}

// planGroup lists all that the lanes will read of the current group, if it can be held at once.
func (r *Reader) planGroup(lanes []*lane) (list spanList, fits bool) {
	inFileOrder := slices.SortedFunc(slices.Values(lanes), func(a, b *lane) int { return cmp.Compare(a.chunk.start, b.chunk.start) })
	firstRow := r.choice.inGroup.first(0, r.choice.groupRows)
	var end int64
	for _, l := range inFileOrder {
		if l.chunk.start < end { // only in a damaged file
			return list, false
		}
		end = l.chunk.end
		if s := &l.seeker; len(s.pages) == 0 {
			list.add(span{l.chunk.start, l.chunk.end})
		} else if !s.plan(&list, s.pageOf(firstRow), r.limits.RangeBytes) {
			return list, false
		}
	}
	return list, list.bytes <= r.limits.RangeBytes
}
