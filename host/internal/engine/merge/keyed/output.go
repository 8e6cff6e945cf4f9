package keyed

import (
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	// maxRefs is enough to read each column of each run in long stretches.
	maxRefs = 8192
	// minRangeRows is the shortest range that is copied in one piece.
	minRangeRows = 32
	// minPassedRows is the shortest batch that is handed on without a copy.
	minPassedRows = 256
)

// output makes a pass's batches. It notes which rows to copy, and copies them
// column by column.
type output struct {
	shape           *shape
	emit            func(*column.Batch) error
	dropRetractions bool
	limit           int64
	held            *rewrite.MemoryCharge

	batch   *column.Batch
	refs    []column.Ref    // come after the batch's rows
	sources []*column.Batch // of the refs, by run
	bytes   int64           // a guess at the batch and the refs
	// isEager has each key handed on at once, while the runs have outsize values. An empty batch
	// borrows those, and gives them back before their run moves on.
	isEager bool
}

func (o *output) expect(bytes int64) { o.bytes += bytes }

// add takes a batch's rows from a record up to end.
func (o *output) add(first record, end int) {
	if end-first.row >= minRangeRows || o.isEager {
		o.gather()
		o.batch.AppendRows(first.batch, first.row, end)
		return
	}
	o.sources[first.run] = first.batch
	for row := first.row; row < end; row++ {
		o.refs = append(o.refs, column.Ref{Batch: first.run, Row: int32(row)})
	}
}

func (o *output) copyOne(r record) {
	if !o.dropRetractions || !o.shape.retracts(r) {
		o.add(r, r.row+1)
	}
}

func (o *output) copyAll(versions []record) error {
	for _, r := range versions {
		o.copyOne(r)
		o.expect(r.batch.RangeBytes(r.row, r.row+1))
		if err := o.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) copyRange(first record, end int, rowBytes int64) error {
	for r := first; o.dropRetractions && r.row < end; r.row++ {
		if o.shape.retracts(r) {
			o.add(first, r.row)
			o.expect(int64(r.row-first.row) * rowBytes)
			first.row = r.row + 1
		}
	}
	if batch := first.batch; end-first.row == batch.Rows && batch.Rows >= minPassedRows {
		if err := o.flush(); err != nil {
			return err
		}
		return o.emit(batch)
	}
	o.add(first, end)
	o.expect(int64(end-first.row) * rowBytes)
	return nil
}

// gather copies the noted rows, which must happen before their batches change.
func (o *output) gather() {
	if len(o.refs) > 0 {
		o.batch.Gather(o.sources, o.refs)
		o.refs = o.refs[:0]
		o.bytes = max(o.bytes, o.batch.RangeBytes(0, o.batch.Rows)) // the guess goes by averages
	}
}

func (o *output) flushIfFull() error {
	if o.bytes >= o.limit || o.isEager {
		return o.flush()
	}
	if len(o.refs) >= maxRefs {
		o.gather()
	}
	return nil
}

func (o *output) flush() error {
	o.gather()
	if o.batch.Rows == 0 {
		o.bytes = 0
		return nil
	}
	if err := o.held.Raise(o.batch.OwnFootprint() + 8*int64(cap(o.refs))); err != nil {
		return err
	}
	err := o.emit(o.batch)
	o.batch.Reset()
	o.bytes = 0
	return err
}
