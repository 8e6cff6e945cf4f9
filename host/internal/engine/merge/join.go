package merge

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// RowRange is rows whose columns lie in different files.
type RowRange struct {
	// Rows is what the inputs of every part must add up to.
	Rows  int64
	Parts []Part
	// Deleted, if set, drops rows by their position in the range.
	Deleted rewrite.Positions
}

// Part is files that supply some top-level columns of a range, one after another.
// Its inputs have no Deleted.
type Part struct {
	Inputs []rewrite.Input
	Fields []int
}

// Join streams ranges one after another in the given columns, joining the parts of
// each by position. A column that no part supplies is null. The task's
// Needs.Readers should be the most parts that a range has.
func Join(w *rewrite.Workspace, columns schema.Schema, ranges []RowRange) (column.Source, error) {
	layout, err := w.NewLayout(columns)
	if err != nil {
		return nil, err
	}
	for _, r := range ranges {
		if err := r.check(columns); err != nil {
			return nil, err
		}
	}
	return &joiner{w: w, columns: columns, layout: layout, ranges: ranges, nulls: column.NewBatch(layout.Leaves), held: w.Hold()}, nil
}

func (r RowRange) check(columns schema.Schema) error {
	for _, part := range r.Parts {
		var rows int64
		first := "no file"
		for _, input := range slices.Backward(part.Inputs) {
			rows += input.Rows
			first = input.Location
			if input.Deleted != nil {
				return fmt.Errorf("%s has deleted rows of its own, so it cannot be joined by position", input.Location)
			}
		}
		if rows != r.Rows {
			return fmt.Errorf("the files from %s on have %d rows, and the range that they hold columns of has %d", first, rows, r.Rows)
		}
	}
	supplied := map[int]int{}
	for _, part := range r.Parts {
		for id := range schema.SetOf(part.Fields) {
			supplied[id]++
		}
	}
	for _, field := range columns {
		suppliers := supplied[field.ID]
		if suppliers > 1 || suppliers == 0 && field.Required {
			return fmt.Errorf("column %s is supplied by %d lists of files in one range of rows, and needs one", field.Name, suppliers)
		}
	}
	return nil
}

type joiner struct {
	w       *rewrite.Workspace
	columns schema.Schema
	layout  *column.Layout
	ranges  []RowRange // the current one first
	nulls   *column.Batch
	held    *rewrite.MemoryCharge

	isOpen   bool
	parts    []openPart
	deleted  *rewrite.Dropper
	position int64
	out      column.Batch
}

type openPart struct {
	*cutter
	places []int // of its leaves in the result
}

// Next implements column.Source.
func (j *joiner) Next(ctx context.Context) (*column.Batch, error) {
	for len(j.ranges) > 0 {
		var batch *column.Batch
		err := ctx.Err()
		switch {
		case err != nil:
		case !j.isOpen:
			err = j.open(ctx, j.ranges[0])
		case j.position == j.ranges[0].Rows:
			err = j.close(ctx)
		default:
			batch, err = j.read(ctx)
		}
		if err != nil {
			return nil, err
		}
		if batch != nil && batch.Rows > 0 {
			return batch, nil
		}
	}
	j.held.Release()
	return nil, nil
}

func (j *joiner) open(ctx context.Context, r RowRange) (err error) {
	j.isOpen, j.position, j.parts = true, 0, nil
	j.out.Columns = slices.Clone(j.nulls.Columns)
	for _, part := range r.Parts {
		var fields schema.Schema
		var places []int
		isSupplied := schema.SetOf(part.Fields)
		for i, field := range j.columns {
			if isSupplied[field.ID] {
				fields = append(fields, field)
				for _, leaf := range j.layout.Root.Children[i].Leaves() {
					places = append(places, leaf.Index)
				}
			}
		}
		if len(fields) == 0 {
			continue
		}
		layout, err := j.w.NewLayout(fields)
		if err != nil {
			return err
		}
		j.parts = append(j.parts, openPart{newCutter(j.w, j.w.Open(part.Inputs, layout), layout.Leaves), places})
	}
	j.deleted, err = j.w.NewDropper(ctx, r.Deleted, j.layout)
	return err
}

func (j *joiner) close(ctx context.Context) error {
	for _, part := range j.parts {
		if err := part.end(ctx); err != nil {
			return err
		}
	}
	j.deleted.Release()
	j.isOpen, j.ranges = false, j.ranges[1:]
	return nil
}

func (j *joiner) read(ctx context.Context) (*column.Batch, error) {
	rows := int(min(j.ranges[0].Rows-j.position, maxBatchRows))
	for _, part := range j.parts {
		ready, err := part.ready(ctx)
		if err != nil {
			return nil, err
		}
		rows = min(rows, ready)
	}
	for _, part := range j.parts {
		piece, err := part.take(rows)
		if err != nil {
			return nil, err
		}
		for i, place := range part.places {
			j.out.Columns[place] = piece.Columns[i]
		}
	}
	for i, c := range j.nulls.Columns {
		if j.out.Columns[i] == c {
			for c.Reset(c.Leaf); c.Rows < rows; {
				c.AppendNull()
			}
		}
	}
	if err := j.held.Raise(j.nulls.Footprint()); err != nil {
		return nil, err
	}
	j.out.Rows, j.position = rows, j.position+int64(rows)
	return j.deleted.Drop(&j.out, j.position-int64(rows))
}
