package rewrite

import (
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
)

// What a RowGroup tells, and a Pruner answers.
type (
	Bounds     = pq.Bounds
	PageBounds = pq.PageBounds
	RowRange   = pq.RowRange
)

// Pruner returns the rows of a row group that are worth reading, as ascending ranges that do not overlap.
type Pruner func(ctx context.Context, group *RowGroup) ([]RowRange, error)

// ScanPruned is Scan for the rows that each input's pruner leaves, whatever Input.Deleted and Input.Only
// say. The layout has no lists or maps. The rows of a batch follow each other in their file.
func (w *Workspace) ScanPruned(
	ctx context.Context, inputs []Input, layout *column.Layout, prunerOf func(input int) Pruner, use func(*column.Batch, Place) error,
) error {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		inputs[i].Deleted, inputs[i].Only, inputs[i].pruner = nil, nil, prunerOf(i)
	}
	return w.Scan(ctx, inputs, layout, use)
}

func (p Pruner) through(projection *project.Projection) pq.Pruner {
	return func(ctx context.Context, summary *pq.GroupSummary) ([]RowRange, error) {
		return p(ctx, &RowGroup{Rows: summary.Rows, Bytes: summary.Bytes, summary: summary, projection: projection})
	}
}

// RowGroup is a pq.GroupSummary of a layout's leaves, however the file stores them.
type RowGroup struct {
	Rows int64
	// Bytes is the stored size of the columns that would be read.
	Bytes int64

	summary    *pq.GroupSummary
	projection *project.Projection
}

// Bounds returns those of a leaf in the whole row group.
func (g *RowGroup) Bounds(ctx context.Context, leaf int) (Bounds, error) {
	if value, isConstant := g.projection.Constant(leaf); isConstant {
		return Bounds{Low: value, High: value, NoNulls: value != nil, OnlyNulls: value == nil}, nil
	}
	source := g.projection.Carried(leaf)
	if source == nil {
		return Bounds{}, nil
	}
	bounds, err := g.summary.Bounds(ctx, source)
	return g.projected(leaf, bounds), err
}

func (g *RowGroup) projected(leaf int, bounds Bounds) Bounds {
	bounds.Low, bounds.High = g.projection.Bound(leaf, bounds.Low), g.projection.Bound(leaf, bounds.High)
	return bounds
}

// Pages returns the bounds of a leaf's pages, if there are any, after its Bounds were asked for.
func (g *RowGroup) Pages(ctx context.Context, leaf int) ([]PageBounds, error) {
	source := g.projection.Carried(leaf)
	if source == nil {
		return nil, nil
	}
	pages, err := g.summary.Pages(ctx, source)
	for i := range pages {
		pages[i].Bounds = g.projected(leaf, pages[i].Bounds)
	}
	return pages, err
}

// HasBloom reports whether a leaf has a bloom filter.
func (g *RowGroup) HasBloom(leaf int) bool {
	source := g.projection.Carried(leaf)
	return source != nil && g.summary.HasBloom(source)
}

// Absent returns the indexes of those values that a leaf's bloom filter rules out. It passes over nil, which is
// null. It does not ask a filter that costs more than reading so many bytes, and returns the cost in that unit.
func (g *RowGroup) Absent(ctx context.Context, leaf int, values [][]byte, worth int64) (absent []int, cost int64, err error) {
	if !g.HasBloom(leaf) {
		return nil, 0, nil
	}
	var asked []int
	var hashes []uint64
	toStored := g.projection.Inverse(leaf)
	for i, value := range values {
		if value == nil {
			continue
		}
		if stored, ok := toStored(value); ok {
			asked, hashes = append(asked, i), append(hashes, pq.BloomHash(stored))
		}
	}
	if len(hashes) == 0 {
		return nil, 0, nil
	}
	bloom, cost, err := g.summary.Bloom(ctx, g.projection.Carried(leaf), hashes, worth)
	if bloom == nil {
		return nil, cost, err
	}
	for i, hash := range hashes {
		if bloom.Lacks(hash) {
			absent = append(absent, asked[i])
		}
	}
	return absent, cost, nil
}
