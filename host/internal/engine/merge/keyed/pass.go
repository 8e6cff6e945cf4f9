package keyed

import (
	"cmp"
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// cursor is the next record of a run.
type cursor struct {
	record
	head   prefix // of that record
	source column.Source
	// check is nil for a run that an earlier pass wrote.
	check *fileCheck
	// repeats is set if the run may have several versions of a key.
	repeats  bool
	prefixes []prefix // of the batch's keys
	rowBytes int64    // on average in the batch
	// hasOutsize is column.Batch.HasOutsize of the batch.
	hasOutsize bool
	held       *rewrite.MemoryCharge
}

// close gives back the memory of a run of files that is not read to its end.
func (c *cursor) close() {
	if c.check != nil {
		c.check.files.Close()
	}
	c.held.Release()
}

func (c *cursor) at(row int) record { return record{c.batch, row, c.run} }

// precedes reports whether the key in a row of a's batch is lower than that in one of b's.
func (s *shape) precedes(a *cursor, aRow int, b *cursor, bRow int) bool {
	if x, y := a.prefixes[aRow], b.prefixes[bRow]; x != y || s.prefixIsKey {
		return x.less(y)
	}
	return s.compareKeys(a.at(aRow), b.at(bRow)) < 0
}

// cursorHeap is a heap of the cursors that have a record, lowest key first.
type cursorHeap struct {
	*shape
	heap []*cursor
	// spent have passed their batch, which records may still refer to.
	spent []*cursor
}

// reduction is what a pass does with its keys.
type reduction struct {
	// lone takes the rows of a batch, from a record up to end, whose keys have no other version.
	lone func(first record, end int, rowBytes int64) error
	// several takes the versions of any other key, in no particular order.
	several func(versions []record) error
	// outputs may refer to the pass's batches. The caller flushes them after the pass.
	outputs []*output
}

// keyDone notes that the outputs may each have grown by a row.
func (r reduction) keyDone(rowBytes int64) error {
	for _, out := range r.outputs {
		out.expect(rowBytes)
		if err := out.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (r reduction) setEager(isEager bool) error {
	for _, out := range r.outputs {
		out.isEager = isEager
	}
	return r.keyDone(0)
}

// pass merges runs, and hands their keys to a reduction in order.
func (s *shape) pass(ctx context.Context, cursors []*cursor, r reduction) error {
	f := &cursorHeap{shape: s, spent: cursors}
	for _, out := range r.outputs {
		out.sources = make([]*column.Batch, len(cursors))
	}
	for i, c := range cursors {
		c.run = int32(i)
	}
	var versions []record
	for {
		if len(f.spent) > 0 {
			for _, out := range r.outputs {
				out.gather()
				clear(out.sources)
			}
			if err := f.reload(ctx); err != nil {
				return err
			}
			if err := r.setEager(slices.ContainsFunc(f.heap, func(c *cursor) bool { return c.hasOutsize })); err != nil {
				return err
			}
		}
		if len(f.heap) == 0 {
			return nil
		}
		var err error
		var grown int64
		top := f.heap[0]
		if end := f.endOfLead(); end > top.row {
			err = r.lone(top.record, end, top.rowBytes)
			f.advance(end)
		} else {
			versions, grown = f.takeKey(versions[:0])
			err = r.several(versions)
		}
		if err == nil {
			err = r.keyDone(grown)
		}
		if err != nil {
			return err
		}
	}
}

func (f *cursorHeap) reload(ctx context.Context) (err error) {
	for _, c := range f.spent {
		if c.batch, err = c.source.Next(ctx); err != nil {
			return err
		}
		if c.batch == nil {
			c.prefixes = nil
			c.held.Release()
			continue
		}
		c.prefixes = f.prefixes(c.prefixes, c.batch)
		c.row, c.head = 0, c.prefixes[0]
		c.rowBytes = c.batch.RangeBytes(0, c.batch.Rows)/int64(c.batch.Rows) + 1
		c.hasOutsize = c.batch.HasOutsize()
		if err := cmp.Or(c.check.verify(c), c.held.Raise(prefixBits/8*int64(cap(c.prefixes)))); err != nil {
			return err
		}
		f.push(c)
	}
	f.spent = f.spent[:0]
	return nil
}

// endOfLead returns where the first cursor's batch stops having keys that are the
// lowest and have one version.
func (f *cursorHeap) endOfLead() int {
	top := f.heap[0]
	var rival *cursor
	if child := f.lowerChild(0); child > 0 {
		rival = f.heap[child]
	} else if !top.repeats {
		return top.batch.Rows
	}
	end := top.row
	for ; end < top.batch.Rows; end++ {
		if rival != nil && !f.precedes(top, end, rival, rival.row) || top.repeats && end+1 < top.batch.Rows && !f.precedes(top, end, top, end+1) {
			break
		}
	}
	return end
}

// takeKey appends every version of the lowest key, and moves past them. It also
// guesses the size of the largest.
func (f *cursorHeap) takeKey(versions []record) (_ []record, rowBytes int64) {
	top := f.heap[0]
	for first, row := top, top.row; ; {
		versions, rowBytes = append(versions, top.record), max(rowBytes, top.rowBytes)
		f.advance(top.row + 1)
		if len(f.heap) == 0 {
			return versions, rowBytes
		}
		top = f.heap[0]
		if f.precedes(first, row, top, top.row) {
			return versions, rowBytes
		}
	}
}

// advance moves the first cursor to a later row.
func (f *cursorHeap) advance(row int) {
	top := f.heap[0]
	top.row = row
	if row < top.batch.Rows {
		top.head = top.prefixes[row]
	} else {
		last := len(f.heap) - 1
		f.heap[0] = f.heap[last]
		f.heap, f.spent = f.heap[:last], append(f.spent, top)
	}
	for at, child := 0, f.lowerChild(0); child > 0 && f.less(child, at); at, child = child, f.lowerChild(child) {
		f.heap[at], f.heap[child] = f.heap[child], f.heap[at]
	}
}

func (f *cursorHeap) push(c *cursor) {
	f.heap = append(f.heap, c)
	for at := len(f.heap) - 1; at > 0 && f.less(at, (at-1)/2); at = (at - 1) / 2 {
		f.heap[at], f.heap[(at-1)/2] = f.heap[(at-1)/2], f.heap[at]
	}
}

// lowerChild returns 0 if there is none.
func (f *cursorHeap) lowerChild(at int) int {
	switch left := 2*at + 1; {
	case left >= len(f.heap):
		return 0
	case left+1 < len(f.heap) && f.less(left+1, left):
		return left + 1
	default:
		return left
	}
}

func (f *cursorHeap) less(i, j int) bool {
	a, b := f.heap[i], f.heap[j]
	return a.head.less(b.head) || a.head == b.head && f.precedes(a, a.row, b, b.row)
}
