package merge

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// maxRangeBytes is the longest value that is kept as an end of the keys' range.
const maxRangeBytes = 4 << 10

// keyIndex finds the deletes' keys that lie within bounds on each of their columns. If there
// are too many keys to hold, it knows only their range in each column.
type keyIndex struct {
	leaves []*column.Leaf
	ranges []valueRange

	held  *rewrite.MemoryCharge
	limit int64
	bytes int64
	keys  *column.Batch // nil if there are too many
	files []int32       // of each key
	// orders has the keys by each column, nulls first. One is sorted when bounds first need it.
	orders [][]int32
}

// valueRange is what the keys have in one column.
type valueRange struct {
	low, high                        []byte
	hasValues, hasNulls, isUnbounded bool
}

// newKeyIndex holds keys in up to so many bytes.
func newKeyIndex(w *rewrite.Workspace, leaves []*column.Leaf, limit int64) *keyIndex {
	return &keyIndex{
		leaves: leaves, ranges: make([]valueRange, len(leaves)), orders: make([][]int32, len(leaves)),
		held: w.Hold(), limit: limit, keys: column.NewBatch(leaves),
	}
}

func (x *keyIndex) add(batch *column.Batch, file int) error {
	for i, c := range batch.Columns {
		x.ranges[i].widen(c)
	}
	if x.keys == nil {
		return nil
	}
	// Values and files grow in steps. A key also has a pruner's mark, a number while it is
	// sorted, and for each column a place in the order and in the index of rows.
	x.bytes += batch.RangeBytes(0, batch.Rows)*3/2 + int64(batch.Rows*(20+12*len(x.leaves)))
	if x.bytes > x.limit {
		x.keys, x.files = nil, nil
		x.held.Release()
		return nil
	}
	if err := x.held.Raise(x.bytes); err != nil {
		return err
	}
	x.keys.AppendRows(batch, 0, batch.Rows)
	for range batch.Rows {
		x.files = append(x.files, int32(file))
	}
	return nil
}

func (r *valueRange) widen(c *column.Column) {
	r.hasNulls = r.hasNulls || c.Values() < c.Rows
	if c.Values() == 0 || r.isUnbounded {
		return
	}
	low, high := r.low, r.high
	if !r.hasValues {
		low, high = c.Value(0), c.Value(0)
	}
	for i := range c.Values() {
		if value := c.Value(i); c.Leaf.Compare(value, low) < 0 {
			low = value
		} else if c.Leaf.Compare(value, high) > 0 {
			high = value
		}
	}
	r.hasValues, r.isUnbounded = true, max(len(low), len(high)) > maxRangeBytes
	if !r.isUnbounded {
		r.low, r.high = bytes.Clone(low), bytes.Clone(high)
	}
}

// overlaps reports whether the keys' range meets the bounds in every column.
func (x *keyIndex) overlaps(bounds []rewrite.Bounds) bool {
	for i, r := range x.ranges {
		b, leaf := &bounds[i], x.leaves[i]
		isApart := !r.hasValues || b.OnlyNulls || !r.isUnbounded && (isBelow(leaf, r.high, b) || isAbove(leaf, r.low, b))
		if isApart && (!r.hasNulls || b.NoNulls) {
			return false
		}
	}
	return true
}

func isBelow(leaf *column.Leaf, value []byte, b *rewrite.Bounds) bool {
	return b.Low != nil && leaf.Compare(value, b.Low) < 0
}

func isAbove(leaf *column.Leaf, value []byte, b *rewrite.Bounds) bool {
	return b.High != nil && leaf.Compare(value, b.High) > 0
}

// isWithin reports whether a key lies within the bounds in every column.
func (x *keyIndex) isWithin(key int32, bounds []rewrite.Bounds) bool {
	for i, c := range x.keys.Columns {
		b := &bounds[i]
		if c.IsNull(int(key)) {
			if b.NoNulls {
				return false
			}
		} else if value := c.Scalar(int(key)); b.OnlyNulls || isBelow(c.Leaf, value, b) || isAbove(c.Leaf, value, b) {
			return false
		}
	}
	return true
}

// near returns the keys that lie within the bounds of one column: the one that leaves the fewest.
func (x *keyIndex) near(bounds []rewrite.Bounds) iter.Seq[int32] {
	var nulls, values []int32
	isNarrowed := false
	for i := range bounds {
		if x.ranges[i].isInside(x.leaves[i], &bounds[i]) {
			continue
		}
		if n, v := x.withinColumn(i, &bounds[i]); !isNarrowed || len(n)+len(v) < len(nulls)+len(values) {
			nulls, values, isNarrowed = n, v, true
		}
	}
	return func(yield func(int32) bool) {
		for key := 0; !isNarrowed && key < x.keys.Rows; key++ {
			if !yield(int32(key)) {
				return
			}
		}
		for _, keys := range [][]int32{nulls, values} {
			for _, key := range keys {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// isInside reports whether bounds are known to rule out no key, so that sorting by them would be in vain.
func (r *valueRange) isInside(leaf *column.Leaf, b *rewrite.Bounds) bool {
	switch {
	case r.hasNulls && b.NoNulls, r.hasValues && b.OnlyNulls:
		return false
	case r.isUnbounded:
		return b.Low == nil && b.High == nil
	default:
		return !r.hasValues || !isBelow(leaf, r.low, b) && !isAbove(leaf, r.high, b)
	}
}

func (x *keyIndex) withinColumn(i int, b *rewrite.Bounds) (nulls, values []int32) {
	c, order := x.keys.Columns[i], x.order(i)
	if nulls, values = order[:c.Rows-c.Values()], order[c.Rows-c.Values():]; b.NoNulls {
		nulls = nil
	}
	if b.OnlyNulls {
		return nulls, nil
	}
	values = values[sort.Search(len(values), func(n int) bool { return !isBelow(c.Leaf, c.Scalar(int(values[n])), b) }):]
	return nulls, values[:sort.Search(len(values), func(n int) bool { return isAbove(c.Leaf, c.Scalar(int(values[n])), b) })]
}

func (x *keyIndex) order(i int) []int32 {
	if x.orders[i] != nil {
		return x.orders[i]
	}
	c := x.keys.Columns[i]
	order := make([]int32, c.Rows)
	nulls, values := order[:0], order[c.Rows-c.Values():][:0]
	for key := range c.Rows {
		if c.IsNull(key) {
			nulls = append(nulls, int32(key))
		} else {
			values = append(values, int32(key))
		}
	}
	sortByValue(values, c)
	x.orders[i] = order
	return order
}

// sortByValue sorts some rows of a column, in which none is null.
func sortByValue(rows []int32, c *column.Column) {
	if c.Leaf.Physical != column.Int32 && c.Leaf.Physical != column.Int64 {
		slices.SortFunc(rows, func(a, b int32) int { return c.Leaf.Compare(c.Scalar(int(a)), c.Scalar(int(b))) })
		return
	}
	numbers := make([]int64, c.Rows) // which are several times faster to compare
	for _, row := range rows {
		numbers[row] = column.Int(c.Scalar(int(row)))
	}
	slices.SortFunc(rows, func(a, b int32) int { return cmp.Compare(numbers[a], numbers[b]) })
}
