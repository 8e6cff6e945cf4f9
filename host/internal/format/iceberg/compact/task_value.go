package compact

import (
	"context"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

// OpenTasks reads the table metadata that a worker needs, and no manifest.
func (co *Compactor) OpenTasks(ctx context.Context, branch string, snapshotID int64) (table.TaskOpener, error) {
	s, err := co.scanner.Start(ctx, table.ScanOptions{Branch: branch, SnapshotID: &snapshotID})
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, task table.Task) (table.Rewriter, table.Group, error) {
		filled, part, err := s.OpenTask(task)
		if err != nil {
			return nil, part, err
		}
		c, err := co.openCompaction(filled)
		return c, part, err
	}, nil
}

// ExportResult gives each routed output's spec id and partition values.
func (*compaction) ExportResult(done table.Rewritten) []schema.Values {
	result := make([]schema.Values, len(done.Outputs))
	for i, output := range done.Outputs {
		if routed, ok := output.Tag.(*table.Partition); ok {
			result[i] = append(schema.Values{int64(routed.Spec.ID)}, routed.Values...)
		}
	}
	return result
}

func (c *compaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Outputs) {
		return fmt.Errorf("it describes %d of its %d outputs", len(result), len(done.Outputs))
	}
	for i, values := range result {
		if len(values) == 0 {
			continue
		}
		id, _ := values[0].(int64)
		spec := c.Layout.Specs[int(id)]
		if spec == nil || len(spec.Fields) != len(values)-1 {
			return fmt.Errorf("%s: its partition fits no spec of the table", done.Outputs[i].Location)
		}
		done.Outputs[i].Tag = &table.Partition{Spec: &spec.Spec, Values: values[1:]}
	}
	return nil
}
