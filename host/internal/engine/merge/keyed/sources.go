package keyed

import (
	"context"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// fileCheck fails a run of files unless it is what a merge relies on.
type fileCheck struct {
	files  *rewrite.Files
	inputs []rewrite.Input
	shape  *shape
	last   *column.Batch // the key columns of the last record
}

// verify looks at a cursor's new batch. A nil check finds nothing.
func (c *fileCheck) verify(run *cursor) error {
	if c == nil {
		return nil
	}
	batch := run.batch
	for row := range batch.Rows {
		if kind := run.at(row).number(c.shape.kind); kind < insert || kind > deletion {
			return c.refuse(row, fmt.Sprintf("has the unknown kind %d", kind))
		}
		if row > 0 && !c.shape.precedes(run, row-1, run, row) || row == 0 && c.last != nil && c.shape.compareKeys(record{batch: c.last}, run.at(0)) >= 0 {
			return c.refuse(row, "repeats a key, or is out of key order")
		}
	}
	if c.last == nil {
		c.last = column.NewBatch(c.shape.layout.Leaves)
	}
	for _, leaf := range c.shape.key {
		c.last.Columns[leaf.Index].Reset(leaf)
		c.last.Columns[leaf.Index].AppendRows(batch.Columns[leaf.Index], batch.Rows-1, batch.Rows)
	}
	return nil
}

// refuse claims no damage, since Java reads such a file without complaint.
func (c *fileCheck) refuse(row int, what string) error {
	place := c.files.Place()
	cause := fault.Unsupportedf("row %d %s", place.Position+int64(row)+1, what)
	return &rewrite.ReadError{Name: c.inputs[place.Input].Location, Err: cause}
}

// wholeKeys cuts a run that repeats keys so that no key spans two batches.
type wholeKeys struct {
	source      column.Source // nil after its last batch
	shape       *shape
	given, rest *column.Batch // rest has the last key that was read
	held        *rewrite.MemoryCharge
}

func newWholeKeys(source column.Source, shape *shape, held *rewrite.MemoryCharge) *wholeKeys {
	return &wholeKeys{source, shape, column.NewBatch(shape.layout.Leaves), column.NewBatch(shape.layout.Leaves), held}
}

// Next implements column.Source.
func (k *wholeKeys) Next(ctx context.Context) (*column.Batch, error) {
	for k.source != nil {
		k.given.DropOutsize()
		batch, err := k.source.Next(ctx)
		if err != nil {
			return nil, err
		}
		if batch == nil {
			k.source = nil
			if k.rest.Rows > 0 {
				return k.rest, nil
			}
			break
		}
		last, cut := record{batch: batch, row: batch.Rows - 1}, batch.Rows-1
		for cut > 0 && k.shape.compareKeys(record{batch: batch, row: cut - 1}, last) == 0 {
			cut--
		}
		ends := cut > 0 || k.rest.Rows > 0 && k.shape.compareKeys(record{batch: k.rest}, last) != 0
		if ends {
			k.given, k.rest = k.rest, k.given
			k.given.AppendRows(batch, 0, cut)
			k.rest.Reset()
		}
		k.rest.AppendRows(batch, cut, batch.Rows)
		if err := k.held.Raise(k.given.Footprint() + k.rest.OwnFootprint()); err != nil {
			return nil, err
		}
		if ends {
			return k.given, nil
		}
	}
	k.given, k.rest = nil, nil
	k.held.Release()
	return nil, nil
}
