package compact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

func (c *appendCompaction) Baseline() table.Baseline { return c.scan.Baseline() }
func (c *keyedCompaction) Baseline() table.Baseline  { return c.scan.Baseline() }

func (c *appendCompaction) Task(part table.Group) (table.Task, error) {
	return c.scan.Task(part, c.vectors.of)
}

func (c *keyedCompaction) Task(part table.Group) (table.Task, error) {
	var older []*table.File
	if part.LooksUp {
		older = olderFiles(part)
	}
	return c.scan.Task(part, c.plain.vectors.of, older...)
}

func (c Compactor) OpenTasks(ctx context.Context, branch string, snapshotID int64) (table.TaskOpener, error) {
	b, err := c.Table.OpenBranch(ctx, branch)
	if err != nil {
		return nil, err
	}
	s, err := scan.Start(ctx, b, &snapshotID)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, task table.Task) (table.Rewriter, table.Group, error) {
		filled, part, err := s.OpenTask(ctx, task)
		if err != nil {
			return nil, part, err
		}
		compaction, err := newUnchecked(filled)
		return compaction, part, err
	}, nil
}

// ExportResult tells, for each input, which rows its vector took out. The commit
// compares that with the vectors of the head.
func (c *appendCompaction) ExportResult(done table.Rewritten) (result []schema.Values) {
	for _, file := range done.Group.Files {
		applied := c.vectors.appliedTo(scan.LiveFileOf(file))
		result = append(result, schema.Values{applied.rows, int64(applied.digest.Hi), int64(applied.digest.Lo)})
	}
	return result
}

func (c *appendCompaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Group.Files) || slices.ContainsFunc(result, func(v schema.Values) bool { return len(v) != 3 }) {
		return fmt.Errorf("it does not describe the %d inputs of its task", len(done.Group.Files))
	}
	for i, file := range done.Group.Files {
		rows, _ := result[i][0].(int64)
		hi, _ := result[i][1].(int64)
		lo, _ := result[i][2].(int64)
		// Under data evolution, deleted rows stay. A vector may also lack its count.
		if !c.scan.Mode.Evolution && file.DeletedRows != 0 && rows != file.DeletedRows {
			return fmt.Errorf("it leaves out %d rows of %s, of which %d are deleted", rows, file.Location, file.DeletedRows)
		}
		c.vectors.noteApplied(scan.LiveFileOf(file), vectorContent{rows, xxh3.Uint128{Hi: uint64(hi), Lo: uint64(lo)}})
	}
	return nil
}

// ExportResult gives each output's retractions, first key and last key. Then it gives the
// name of each older file in which rows are to be masked, with their positions.
func (c *keyedCompaction) ExportResult(done table.Rewritten) (result []schema.Values) {
	for _, output := range done.Outputs {
		seen := output.Observer.(*keyObserver)
		result = append(result, slices.Concat([]schema.Value{seen.retractions}, seen.first, seen.last))
	}
	for name, positions := range c.masks.of(done.Group) {
		encoded, _ := positions.ToBytes() // which writes to memory
		result = append(result, schema.Values{name, encoded})
	}
	return result
}

func (c *keyedCompaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) < len(done.Outputs) {
		return fmt.Errorf("it describes %d of its %d outputs", len(result), len(done.Outputs))
	}
	width := len(c.rules.Key)
	for i, values := range result[:len(done.Outputs)] {
		if len(values) != 1+2*width {
			return fmt.Errorf("%s: its keys do not fit the table's", done.Outputs[i].Location)
		}
		retractions, _ := values[0].(int64)
		done.Outputs[i].Observer = &keyObserver{retractions: retractions, first: values[1 : 1+width], last: values[1+width:]}
	}
	masks := commit.Masks{}
	for _, values := range result[len(done.Outputs):] {
		if len(values) != 2 {
			return errors.New("it describes more outputs than it has")
		}
		name, _ := values[0].(string)
		encoded, _ := values[1].([]byte)
		masks[name] = roaring64.New()
		if err := masks[name].UnmarshalBinary(encoded); err != nil {
			return fmt.Errorf("the rows that it masks in %s: %w", name, err)
		}
	}
	c.masks.set(done.Group, masks)
	return nil
}
