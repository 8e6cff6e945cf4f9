package compact

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// keyedCompaction merges the sorted runs of a primary-key table's buckets.
type keyedCompaction struct {
	scan  *scan.Scan
	rules *keyed.Rules
	reach keyed.Reach
	// plain finds and names files, which is done as in an append table.
	plain   *appendCompaction
	byLevel map[int]DataWriter
	// smallSize is the size below which a file joins its neighbours.
	smallSize int64
}

func newKeyedCompaction(s *scan.Scan) (table.Compaction, error) {
	current := s.Schemas.Current
	if _, err := scan.RunOptions(current); err != nil {
		return nil, err
	}
	rules, err := scan.MergeRules(current)
	if err != nil {
		return nil, err
	}
	writer, err := NewDataWriter(s.Branch.Location(), current)
	if err != nil {
		return nil, err
	}
	byLevel, err := levelWriters(s.Branch.Location(), current)
	if err != nil {
		return nil, err
	}
	options, err := scan.ReadCompactionOptions(current)
	return &keyedCompaction{
		scan: s, rules: rules, reach: rules.Reach(current.Columns), plain: &appendCompaction{scan: s, writer: writer},
		byLevel: byLevel, smallSize: int64(float64(options.TargetSize) * options.SmallRatio),
	}, err
}

func (c *keyedCompaction) CheckWritable(ctx context.Context) error { return c.plain.CheckWritable(ctx) }

func (c *keyedCompaction) writerAt(level int) DataWriter {
	if writer, ok := c.byLevel[level]; ok {
		return writer
	}
	return c.plain.writer
}

func (c *keyedCompaction) dropsRetractions(part table.Group) bool {
	return part.WholeBucket && (part.RewriteAll || !c.rules.RetractionsLinger())
}

func (c *keyedCompaction) EngineTask(ctx context.Context, part table.Group) (rewrite.Task, error) {
	writer := c.writerAt(part.OutputLevel)
	task, merge, err := c.prepare(ctx, part, writer)
	if err != nil {
		return task, err
	}
	task.Schema, merge.Copies = recordColumns(writer.Schema)
	task.Observe = func() rewrite.Observer { return &keyObserver{key: c.rules.Key} }
	merge.DropRetractions = c.dropsRetractions(part)
	merge.Install(&task)
	return task, nil
}

// prepare returns a merge of all columns, and the task to install it in.
func (c *keyedCompaction) prepare(ctx context.Context, part table.Group, writer DataWriter) (rewrite.Task, *keyed.Merge, error) {
	dir, err := c.plain.groupDir(ctx, part.Files)
	if err != nil {
		return rewrite.Task{}, nil, err
	}
	merge := &keyed.Merge{Rules: c.rules, Values: writer.Schema.Columns, Sequence: recordSequence, Kind: recordKind}
	names, constants := map[*meta.FileSchema][]rewrite.Name{}, partitionConstants(scan.LiveFileOf(part.Files[0]))
	for _, file := range part.Files {
		input, written := c.plain.input(scan.LiveFileOf(file), dir, constants), scan.LiveFileOf(file).Schema
		if names[written] == nil {
			names[written] = append(meta.StoredNames([]schema.Field{recordSequence, recordKind}), written.Names...)
		}
		input.Names = names[written]
		merge.Files = append(merge.Files, keyed.File{
			Input: input, Min: file.Keys.Min, Max: file.Keys.Max, Settled: c.rules.Engine == keyed.FirstRow && file.Level > 0,
		})
	}
	return writer.Task(dir, part.Sizes), merge, nil
}

// ReadTasks implements table.RowReader.
func (c *keyedCompaction) ReadTasks(ctx context.Context, unit *table.Unit, columns schema.Schema) ([]rewrite.Task, error) {
	shown := table.Group{Unit: unit}
	for _, file := range unit.Files {
		if file.SkipReason != nil {
			return nil, fault.Unsupportedf("the rows of %s cannot be read: %s", file.Location, file.SkipReason.Reason)
		}
		if file.Level > 0 || c.rules.Engine != keyed.FirstRow { // whose batch reads skip level 0
			shown.Files = append(shown.Files, file)
		}
	}
	if len(shown.Files) == 0 {
		return nil, nil
	}
	task, merge, err := c.prepare(ctx, shown, c.plain.writer)
	if err != nil {
		return nil, err
	}
	needed := append(scan.IDsOf(columns), c.rules.Needs()...)
	merge.Values = slices.DeleteFunc(slices.Clone(merge.Values), func(f schema.Field) bool { return !slices.Contains(needed, f.ID) })
	task.Schema, merge.DropRetractions = merge.Values, true
	merge.Install(&task)
	return []rewrite.Task{task}, nil
}

func (c *keyedCompaction) Commit(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, error) {
	if len(rewritten) == 0 {
		return 0, errors.New("a compaction without groups has nothing to commit")
	}
	change := newRunReplacement(c)
	for _, r := range rewritten {
		added, err := c.entriesFor(r)
		if err != nil {
			return 0, err
		}
		if err := change.addPart(r.Group, added); err != nil {
			return 0, err
		}
	}
	return commit.Run(ctx, c.scan.Branch, change, origin)
}

func (c *keyedCompaction) entriesFor(r table.Rewritten) ([]manifest.Entry, error) {
	first := scan.LiveFileOf(r.Group.Files[0])
	var entries []manifest.Entry
	for _, output := range r.Outputs {
		file, err := c.writerAt(r.Group.OutputLevel).keyedFile(output, r.Group.OutputLevel)
		if err != nil {
			return nil, fmt.Errorf("recording %s: %w", output.Location, err)
		}
		entries = append(entries, entryBeside(first, file))
	}
	return entries, nil
}
