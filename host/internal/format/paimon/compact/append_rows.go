package compact

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// readTaskBytes of input make a task, so that one large partition keeps several
// threads busy.
const readTaskBytes = 256 << 20

// ReadTasks implements table.RowReader.
func (c *appendCompaction) ReadTasks(ctx context.Context, unit *table.Unit, columns schema.Schema) ([]rewrite.Task, error) {
	dir, err := c.readableDir(ctx, unit)
	if err != nil {
		return nil, err
	}
	var tasks []rewrite.Task
	for files := range meta.BatchesBy(unit.Files, readTaskBytes, func(f *table.File) int64 { return f.Size }) {
		task := c.readTask(columns)
		task.Inputs = c.liveRowsOf(files, dir)
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func (c *appendCompaction) readableDir(ctx context.Context, unit *table.Unit) (string, error) {
	for _, file := range unit.Files {
		if file.SkipReason != nil {
			return "", fault.Unsupportedf("%s cannot be read: %s", file.Location, file.SkipReason.Reason)
		}
	}
	return c.groupDir(ctx, unit.Files)
}

// readTask has no inputs yet. Rows cannot be counted without a column.
func (c *appendCompaction) readTask(columns schema.Schema) rewrite.Task {
	if len(columns) == 0 {
		columns = c.writer.Schema.Columns[:1]
	}
	return rewrite.Task{Schema: columns, Dialect: parquetDialect}
}
