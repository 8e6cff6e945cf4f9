package merge

import (
	"context"
	"errors"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

var errRowCount = errors.New("a source did not have as many rows as were counted")

// cutter hands out a known number of a source's rows in batches of chosen lengths.
type cutter struct {
	source  column.Source
	current *column.Batch
	taken   int
	piece   *column.Batch
	held    *rewrite.MemoryCharge
}

func newCutter(w *rewrite.Workspace, source column.Source, leaves []*column.Leaf) *cutter {
	return &cutter{source: source, current: &column.Batch{}, piece: column.NewBatch(leaves), held: w.Hold()}
}

// ready returns how many rows take can give now: at least one.
func (c *cutter) ready(ctx context.Context) (int, error) {
	if c.taken == c.current.Rows {
		c.piece.DropOutsize()
		batch, err := c.source.Next(ctx)
		if err != nil {
			return 0, err
		}
		if batch == nil {
			return 0, errRowCount
		}
		c.current, c.taken = batch, 0
	}
	return c.current.Rows - c.taken, nil
}

// take returns the next rows, which are valid until the next call to any method.
func (c *cutter) take(rows int) (*column.Batch, error) {
	c.taken += rows
	if rows == c.current.Rows {
		return c.current, nil
	}
	c.piece.Reset()
	c.piece.AppendRows(c.current, c.taken-rows, c.taken)
	return c.piece, c.held.Raise(c.piece.OwnFootprint())
}

// end checks that no row is left, which also lets the source free its memory.
func (c *cutter) end(ctx context.Context) error {
	c.held.Release()
	if c.taken < c.current.Rows {
		return errRowCount
	}
	batch, err := c.source.Next(ctx)
	if err == nil && batch != nil {
		return errRowCount
	}
	return err
}
