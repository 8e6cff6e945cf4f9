package column

import "context"

// Batch is the same rows in each leaf of a layout.
type Batch struct {
	Rows    int
	Columns []*Column
}

// Source streams rows. Operators are sources that wrap other sources.
type Source interface {
	// Next returns at least one row, or nil after the last. (A decoder's or a
	// connection's io.EOF must never pass for the end.) The batch belongs to the
	// source, and is valid until the next call.
	Next(ctx context.Context) (*Batch, error)
}

// NewBatch returns an empty batch.
func NewBatch(leaves []*Leaf) *Batch {
	b := &Batch{Columns: make([]*Column, len(leaves))}
	for i, leaf := range leaves {
		b.Columns[i] = &Column{Leaf: leaf}
	}
	return b
}

// Reset empties a batch and keeps its memory.
func (b *Batch) Reset() {
	b.Rows = 0
	for _, c := range b.Columns {
		c.Reset(c.Leaf)
	}
}

// AppendRows copies rows from..to of another batch of the same layout.
func (b *Batch) AppendRows(source *Batch, from, to int) {
	b.Rows += to - from
	for i, c := range b.Columns {
		c.AppendRows(source.Columns[i], from, to)
	}
}

// Each calls use with every batch of a source.
func Each(ctx context.Context, source Source, use func(*Batch) error) error {
	for {
		batch, err := source.Next(ctx)
		if err != nil || batch == nil {
			return err
		}
		if err := use(batch); err != nil {
			return err
		}
	}
}

// RangeBytes returns the memory that rows from..to take.
func (b *Batch) RangeBytes(from, to int) int64 {
	var bytes int64
	for _, c := range b.Columns {
		bytes += int64(c.RangeBytes(from, to))
	}
	return bytes
}
