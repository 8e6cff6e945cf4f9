package merge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Only the keys themselves prove that files are in order. A writer may give a sorted file
// no order id, or an unsorted file one. Bounds are truncated, leave out nulls and NaN, and
// say nothing of a second key or of a hash.

var errNeedsSort = errors.New("the inputs are unsorted or overlap")

// keyRange is the keys of the first and the last row of an input, or nil if no row is left.
type keyRange struct {
	input       int
	first, last []byte
}

// overlaps is false for ranges that only share the key at which one ends and the other starts.
func (r keyRange) overlaps(other keyRange) bool {
	return bytes.Compare(r.first, other.last) < 0 && bytes.Compare(other.first, r.last) < 0
}

// presorted reports whether each input is sorted and none overlaps another, and if so returns
// their indexes in key order. It reads only the key columns, and stops once it knows better.
func (o Order) presorted(ctx context.Context, w *rewrite.Workspace, inputs []rewrite.Input) ([]int, bool, error) {
	held := w.Hold()
	defer held.Release()
	ranges, err := o.readRanges(ctx, w, inputs, held)
	if errors.Is(err, errNeedsSort) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	slices.SortStableFunc(ranges, func(a, b keyRange) int {
		return cmp.Or(bytes.Compare(a.first, b.first), bytes.Compare(a.last, b.last))
	})
	indexes := make([]int, len(ranges))
	for i, r := range ranges {
		if i > 0 && r.overlaps(ranges[i-1]) {
			return nil, false, nil
		}
		indexes[i] = r.input
	}
	return indexes, true, nil
}

// readRanges fails with errNeedsSort at a row that is out of order, or as soon as an input
// overlaps the one before it.
func (o Order) readRanges(ctx context.Context, w *rewrite.Workspace, inputs []rewrite.Input, held *rewrite.MemoryCharge) ([]keyRange, error) {
	layout, err := w.NewLayout(o.keyColumns(w.Schema()))
	if err != nil {
		return nil, err
	}
	keys, err := o.bind(layout)
	if err != nil {
		return nil, err
	}
	ranges := make([]keyRange, len(inputs))
	for i := range ranges {
		ranges[i].input = i
	}
	var key []byte
	var kept int64
	return ranges, w.Scan(ctx, inputs, layout, func(batch *column.Batch, place rewrite.Place) (err error) {
		r := &ranges[place.Input]
		kept -= int64(cap(r.first) + cap(r.last))
		for row := range batch.Rows {
			if key, err = keys.appendKey(key[:0], batch, row); err != nil {
				return err
			}
			if bytes.Compare(key, r.last) < 0 {
				return errNeedsSort
			}
			if r.first == nil {
				r.first = bytes.Clone(key)
			}
			r.last, key = key, r.last
		}
		if place.Input > 0 && r.overlaps(ranges[place.Input-1]) {
			return errNeedsSort
		}
		kept += int64(cap(r.first) + cap(r.last))
		return held.Raise(kept)
	})
}

// keyColumns returns the top-level columns that hold the order's fields.
func (o Order) keyColumns(columns schema.Schema) schema.Schema {
	var ids []int
	for _, field := range o.Fields {
		ids = append(ids, field.ID)
	}
	if o.ZOrder != nil {
		ids = append(ids, o.ZOrder.IDs...)
	}
	return slices.DeleteFunc(slices.Clone(columns), func(top schema.Field) bool {
		return !slices.ContainsFunc(ids, func(id int) bool {
			_, holds := schema.Schema{top}.Find(id)
			return holds
		})
	})
}
