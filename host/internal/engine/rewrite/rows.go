package rewrite

import (
	"context"
	"fmt"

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
		return sink.Drain(ctx, &rowSource{rows: rows, batch: column.NewBatch(w.Layout().Leaves)})
	}
	return engine.Run(ctx, task, nil)
}

type rowSource struct {
	rows  [][]schema.Value
	batch *column.Batch
}

// Next implements column.Source.
func (s *rowSource) Next(ctx context.Context) (*column.Batch, error) {
	if err := ctx.Err(); err != nil || len(s.rows) == 0 {
		return nil, err
	}
	s.batch.Reset()
	s.batch.Rows = min(len(s.rows), batchRows)
	for _, row := range s.rows[:s.batch.Rows] {
		if len(row) != len(s.batch.Columns) {
			return nil, fmt.Errorf("a row has %d values for %d columns", len(row), len(s.batch.Columns))
		}
		for i, c := range s.batch.Columns {
			if row[i] == nil && c.Leaf.MaxDef > 0 {
				c.AppendNull()
				continue
			}
			value, err := c.Leaf.Encode(row[i])
			if err != nil {
				return nil, err
			}
			c.AppendScalar(value)
		}
	}
	s.rows = s.rows[s.batch.Rows:]
	return s.batch, nil
}
