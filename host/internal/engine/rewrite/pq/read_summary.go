package pq

import (
	"bytes"
	"context"

	"maintd/host/internal/engine/rewrite/column"
)

// Bounds is what statistics say of one column in some rows. The zero value says nothing.
type Bounds struct {
	// No value is below Low or above High in the order of Leaf.Compare. Nil is unknown.
	Low, High          []byte
	NoNulls, OnlyNulls bool
}

// PageBounds are those of a row group's rows from the end of the page before up to To.
type PageBounds struct {
	To int64
	Bounds
}

// RowRange is the rows From..To of a row group.
type RowRange struct{ From, To int64 }

// GroupSummary tells what a row group's statistics, page indexes and bloom filters say of the
// selected leaves, where they can be relied on. It is valid until the Pruner returns.
type GroupSummary struct {
	Rows int64
	// Bytes is the stored size of the selected leaves.
	Bytes int64

	reader *Reader
	chunks []chunk
	held   int64
	// By leaf, once its Bounds were asked for.
	indexes map[int]*pageIndex
}

func (r *Reader) summarize(rows int64, chunks []chunk) *GroupSummary {
	s := &GroupSummary{Rows: rows, reader: r, chunks: chunks, indexes: map[int]*pageIndex{}}
	for _, leaf := range r.leaves {
		s.Bytes += chunks[leaf.Index].end - chunks[leaf.Index].start
	}
	return s
}

func (s *GroupSummary) charge(bytes int64) error {
	s.held += bytes
	return s.reader.summary.raise(s.reader.resources, s.held)
}

// asTopLevel makes a field of a struct look like a column. Statistics count a null struct
// as a null, and here it does not matter at which level a value is null.
func asTopLevel(leaf *column.Leaf) *column.Leaf {
	flat := *leaf
	flat.MaxDef = min(leaf.MaxDef, 1)
	return &flat
}

// Bounds returns those of the whole row group. Statistics have no checksum, so it says
// nothing if the footer and the column index disagree.
func (s *GroupSummary) Bounds(ctx context.Context, leaf *column.Leaf) (Bounds, error) {
	file, c := s.reader.file, s.chunks[leaf.Index]
	leaf = asTopLevel(leaf)
	if !file.hasSoundBounds(leaf) {
		return Bounds{}, nil
	}
	if at := (span{c.indexStart, c.indexEnd}); at.size() > 0 {
		raw, err := file.readIndex(ctx, &s.reader.indexes, at)
		if err != nil {
			return Bounds{}, inColumn(leaf, err)
		}
		index := &pageIndex{}
		index.load(leaf, c.metadata, bytes.Clone(raw))
		if err := s.charge(2*at.size() + zoneBytes*int64(len(index.lows))); err != nil || !index.sound {
			return Bounds{}, err
		}
		s.indexes[leaf.Index] = index
	}
	recorded, nulls := c.metadata.Struct(12), int64(-1)
	if recorded.Has(3) {
		nulls = recorded.Int(3)
	}
	low, high := recorded.Bytes(6), recorded.Bytes(5)
	if low == nil && high == nil {
		return Bounds{OnlyNulls: leaf.MaxDef > 0 && nulls == s.Rows}, nil
	}
	return checkedBounds(leaf, low, high, nulls), nil
}

func checkedBounds(leaf *column.Leaf, low, high []byte, nulls int64) Bounds {
	var zone Zone
	zone.bound(leaf, low, high, false)
	return Bounds{Low: zone.Low, High: zone.High, NoNulls: zone.High != nil && (nulls == 0 || leaf.MaxDef == 0)}
}

// Pages returns the bounds of a leaf's pages, after those of the row group were asked for.
// There are none if the chunk has a single page, or lacks one of the two indexes.
func (s *GroupSummary) Pages(ctx context.Context, leaf *column.Leaf) ([]PageBounds, error) {
	c, index := s.chunks[leaf.Index], s.indexes[leaf.Index]
	if index == nil || len(index.lows) < 2 || c.offsetIndex.size() == 0 {
		return nil, nil
	}
	raw, err := s.reader.file.readIndex(ctx, &s.reader.offsets, c.offsetIndex)
	if err != nil {
		return nil, inColumn(leaf, err)
	}
	locations := appendLocations(nil, raw, c, s.Rows)
	if len(locations) != len(index.lows) {
		return nil, nil
	}
	pages := make([]PageBounds, len(locations))
	for i, at := range locations {
		pages[i].To = at.to
		if index.allNull[i] { // some writers say this of a page that they have no bounds for
			pages[i].OnlyNulls = leaf.MaxDef > 0 && index.nulls[i] == at.to-at.from
		} else {
			pages[i].Bounds = checkedBounds(leaf, index.lows[i], index.highs[i], index.nulls[i])
		}
	}
	return pages, nil
}
