package rewrite

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
)

// rowsMemory is the budget of WriteRows, whose rows are in memory already.
const rowsMemory = 4 << 30

// WriteRows writes rows of a flat schema to a task's outputs, and verifies them.
// Zero Sizes give one file.
func WriteRows(ctx context.Context, files store.Store, task Task, rows [][]schema.Value) ([]Output, error) {
	for _, field := range task.Schema {
		if !field.Type.Kind.IsPrimitive() {
			return nil, fmt.Errorf("column %s has the type %s, and rows can hold only primitive values", field.Name, field.Type)
		}
	}
	engine := Engine{Store: files, Budget: budget.New(rowsMemory), Threads: 1}
	task.Pipeline = func(ctx context.Context, w *Workspace, sink *Sink) error {
		sink.Expect(int64(len(rows)))
		batch := column.NewBatch(w.Layout().Leaves)
		for some := range slices.Chunk(rows, batchRows) {
			if err := setRows(batch, some); err != nil {
				return err
			}
			if err := sink.Write(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	}
	return engine.Run(ctx, task, nil)
}

func setRows(batch *column.Batch, rows [][]schema.Value) error {
	batch.Reset()
	batch.Rows = len(rows)
	for _, row := range rows {
		if len(row) != len(batch.Columns) {
			return fmt.Errorf("a row has %d values for %d columns", len(row), len(batch.Columns))
		}
		for i, c := range batch.Columns {
			if row[i] == nil && c.Leaf.MaxDef > 0 {
				c.AppendNull()
				continue
			}
			value, err := c.Leaf.Encode(row[i])
			if err != nil {
				return err
			}
			c.AppendScalar(value)
		}
	}
	return nil
}
