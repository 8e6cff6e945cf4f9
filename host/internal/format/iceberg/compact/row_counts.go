package compact

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// checkRowCount makes sure that a group's outputs have gained no rows, and lost only deleted ones. If
// they have fewer than the manifests record, the inputs' footers decide.
func (c *compaction) checkRowCount(ctx context.Context, done table.Rewritten) error {
	inputs := done.Group.Files
	var recorded, written int64
	for _, f := range inputs {
		recorded += f.Rows
	}
	for _, output := range done.Outputs {
		written += output.Rows
	}
	hasDeletes := slices.ContainsFunc(inputs, func(f *table.File) bool { return f.DeleteFiles > 0 })
	lost := recorded - written
	if lost > 0 && !hasDeletes {
		counts, err := parallel.Map(ctx, scan.ParallelReads, inputs, c.countRows)
		if err != nil {
			return err
		}
		lost = -written
		for _, rows := range counts {
			lost += rows
		}
	}
	if lost < 0 || lost > 0 && !hasDeletes {
		return fmt.Errorf("the outputs for %s and its group differ from them by %d rows", inputs[0].Location, lost)
	}
	return nil
}

func (c *compaction) countRows(ctx context.Context, f *table.File) (int64, error) {
	files := c.compactor.source.Store()
	entry, err := files.Stat(ctx, f.Location)
	if err != nil {
		return 0, err
	}
	rows, err := pq.CountRows(ctx, pq.Bytes{Size: entry.Size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		return files.ReadAt(ctx, f.Location, p, offset)
	}})
	if err != nil {
		return 0, fmt.Errorf("counting the rows of %s: %w", f.Location, err)
	}
	return rows, nil
}
