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

// ExportResult gives each routed output's spec id and partition values, or what each delete file holds.
func (*compaction) ExportResult(done table.Rewritten) []schema.Values {
	result := make([]schema.Values, len(done.Outputs))
	for i, output := range done.Outputs {
		if routed, ok := output.Tag.(*table.Partition); ok {
			result[i] = append(schema.Values{int64(routed.Spec.ID)}, routed.Values...)
		}
		if s, ok := output.Tag.(storedDeletes); ok {
			result[i] = schema.Values{s.dataFile, s.rows, s.first, s.last, s.vector.Offset, s.vector.Size}
		}
	}
	return result
}

func (c *compaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Outputs) {
		return fmt.Errorf("it describes %d of its %d outputs", len(result), len(done.Outputs))
	}
	for i, values := range result {
		if done.Group.DeletesOnly {
			stored, isWhole := importDeletes(values)
			if !isWhole {
				return fmt.Errorf("%s: its deletes are not described", done.Outputs[i].Location)
			}
			done.Outputs[i].Tag = stored
			continue
		}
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

func importDeletes(values schema.Values) (s storedDeletes, isWhole bool) {
	numbers := []*int64{&s.rows, &s.first, &s.last, &s.vector.Offset, &s.vector.Size}
	if len(values) != 1+len(numbers) {
		return s, false
	}
	s.dataFile, isWhole = values[0].(string)
	for i, field := range numbers {
		number, isNumber := values[1+i].(int64)
		*field, isWhole = number, isWhole && isNumber
	}
	return s, isWhole
}
