package pq

import (
	"bytes"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

const maxIndexBytes = 1 << 20 // of one chunk; a larger one is passed over

// hasSoundIndexes reports whether a file's writer is known to get page bounds right,
// and ordered every column by its type. Writers that compared bytes as signed
// numbers are older than both page indexes and column orders.
func hasSoundIndexes(footer thrift.Struct, leaves int) bool {
	if !isWrittenBy(footer, "parquet-mr", "maintd") {
		return false
	}
	// A list's header, then for each leaf a union that holds its empty first member.
	orders := footer.Raw(7)
	return footer.Len(7) == leaves && len(orders) <= 3*leaves+6 && bytes.Count(orders, []byte{0x1c, 0, 0}) == leaves
}

// pageIndex is what a chunk's writer recorded of each page. It stands in for
// decompressing the pages that are copied.
type pageIndex struct {
	loaded, sound bool
	indexedPages  int
	allNull       []bool
	lows, highs   [][]byte
	nulls         []int64
}

// isDescribedByIndex reports whether an index says all that a table wants to know
// of a leaf. It does not count rows in lists, null structs or NaN.
func isDescribedByIndex(leaf *column.Leaf) bool {
	return leaf.MaxRep == 0 && leaf.MaxDef <= 1 &&
		leaf.Physical != column.Float && leaf.Physical != column.Double && leaf.Physical != column.Int96
}

// load reads an index, and trusts it only if it agrees with the chunk's own record:
// neither has a checksum.
func (x *pageIndex) load(leaf *column.Leaf, metadata thrift.Struct, raw []byte) {
	x.loaded, x.sound, x.indexedPages = true, false, 0
	index, _, err := thrift.Parse(raw)
	if err != nil || !isDescribedByIndex(leaf) {
		return
	}
	x.allNull, x.nulls = index.AppendBools(x.allNull[:0], 1), index.AppendInts(x.nulls[:0], 5)
	x.lows, x.highs = index.AppendBinaries(x.lows[:0], 2), index.AppendBinaries(x.highs[:0], 3)
	pages := 0
	for count := range metadata.Structs(13) {
		if count.Int(1) != dictionaryPage {
			pages += int(count.Int(3))
			if isIndexEncoding(int(count.Int(2))) {
				x.indexedPages += int(count.Int(3))
			}
		}
	}
	if pages != len(x.allNull) || pages != len(x.nulls) || pages != len(x.lows) || pages != len(x.highs) {
		return
	}
	var total column.Stats
	for i, low := range x.lows {
		total.Nulls += x.nulls[i]
		if x.allNull[i] {
			continue
		}
		high := x.highs[i]
		if leaf.Width > 0 && (len(low) != leaf.Width || len(high) != leaf.Width) || leaf.Compare(low, high) > 0 {
			return
		}
		if total.Min == nil || leaf.Compare(low, total.Min) < 0 {
			total.Min = low
		}
		if total.Max == nil || leaf.Compare(high, total.Max) > 0 {
			total.Max = high
		}
	}
	recorded := metadata.Struct(12)
	low, high := recorded.Bytes(6), recorded.Bytes(5)
	if leaf.Width == 0 { // the index's bounds may be cut, which widens them
		x.sound = low != nil && high != nil && bytes.HasPrefix(low, total.Min) && bytes.Compare(high, total.Max) <= 0
	} else {
		x.sound = bytes.Equal(low, total.Min) && bytes.Equal(high, total.Max)
	}
	x.sound = (x.sound || total.Min == nil) && recorded.Has(3) && recorded.Int(3) == total.Nulls
}

// stats returns what is recorded of a chunk's n-th page, if its header agrees. The
// bounds of text and bytes may be wider than the values.
func (x *pageIndex) stats(leaf *column.Leaf, n int, p *page) (s column.Stats, ok bool) {
	if !x.sound || n >= len(x.nulls) {
		return s, false
	}
	s = column.Stats{Levels: int64(p.levels), Nulls: x.nulls[n]}
	if !x.allNull[n] {
		s.Min, s.Max = x.lows[n], x.highs[n]
	}
	return s, s.Nulls >= 0 && s.Nulls <= s.Levels*int64(leaf.MaxDef) && x.allNull[n] == (s.Nulls == s.Levels) &&
		p.isIndexed() == (n < x.indexedPages)
}
