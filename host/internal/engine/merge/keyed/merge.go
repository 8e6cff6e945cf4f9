package keyed

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// maxReaders bounds the runs of one pass, and so its open files.
const maxReaders = 64

// Merge is one merging of files.
type Merge struct {
	Rules *Rules
	// Values are the table's columns, or some that include Rules.Needs.
	Values schema.Schema
	// Sequence is a record's int64 number, and Kind its int8 kind.
	Sequence, Kind schema.Field
	// Copies maps a further column of the task to the one of Values that it repeats.
	Copies map[int]int
	// Files are newest first, which decides between versions that otherwise tie.
	Files []File
	// DropRetractions leaves out the keys that end as retractions.
	DropRetractions bool
}

// File has each of its keys once, in order.
type File struct {
	Input    rewrite.Input
	Min, Max []schema.Value
	// Settled marks a file whose versions stay first under FirstRow, whatever
	// their sequence numbers.
	Settled bool
}

// ageField travels with each record, and is the place of its file in Merge.Files.
// Settled files count on from settledAge.
var ageField = schema.Field{ID: column.NoID + 1, Name: "age", Required: true, Type: schema.Type{Kind: schema.Int64}}

const settledAge = 1 << 32

// Install makes a task give the merged records. Its schema may have any of the
// merge's columns.
func (m *Merge) Install(task *rewrite.Task) {
	runs := m.runs()
	task.Inputs = slices.Concat(runs...)
	task.Needs = rewrite.Needs{Readers: min(len(runs), maxReaders), Memory: 4 << 20}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		layout, err := w.NewLayout(append(slices.Clone(m.Values), m.Sequence, m.Kind, ageField))
		if err != nil {
			return err
		}
		sinkWriter, err := m.newSinkWriter(layout, w.Layout(), sink)
		if err != nil {
			return err
		}
		p := &passes{Merge: m, w: w, shape: newShape(m, layout), held: w.Hold()}
		return p.mergeAll(ctx, runs, sinkWriter)
	}
}

// runs strings the files into as few sorted runs as their ranges allow.
func (m *Merge) runs() [][]rewrite.Input {
	ages := make([]int, len(m.Files))
	for i := range ages {
		ages[i] = i
	}
	slices.SortStableFunc(ages, func(a, b int) int { return CompareKeys(m.Files[a].Min, m.Files[b].Min) })
	type end struct {
		key []schema.Value
		run int
	}
	var runs [][]rewrite.Input
	var ends []end // lowest first
	for _, age := range ages {
		file, run := m.Files[age], len(runs)
		if len(ends) > 0 && CompareKeys(ends[0].key, file.Min) < 0 {
			run, ends = ends[0].run, ends[1:]
		} else {
			runs = append(runs, nil)
		}
		runs[run] = append(runs[run], file.aged(int64(age)))
		at, _ := slices.BinarySearchFunc(ends, file.Max, func(e end, key []schema.Value) int { return CompareKeys(e.key, key) })
		ends = slices.Insert(ends, at, end{file.Max, run})
	}
	return runs
}

func (f File) aged(age int64) rewrite.Input {
	if f.Settled {
		age += settledAge
	}
	input := f.Input
	input.Constants = map[int]schema.Value{ageField.ID: age}
	maps.Copy(input.Constants, f.Input.Constants)
	return input
}

// CompareKeys orders two keys as files do.
func CompareKeys(a, b []schema.Value) int { return slices.CompareFunc(a, b, schema.Compare) }

// sinkWriter shows merged batches to the sink in the task's columns, without a copy.
type sinkWriter struct {
	sink    *rewrite.Sink
	leaves  []*column.Leaf
	sources []int // for each of leaves, its index in a merged batch
	view    *column.Batch
}

func (m *Merge) newSinkWriter(merged, wanted *column.Layout, sink *rewrite.Sink) (*sinkWriter, error) {
	o := &sinkWriter{sink: sink, leaves: wanted.Leaves, view: column.NewBatch(wanted.Leaves)}
	nodes := map[int]*column.Node{}
	for _, node := range merged.Root.Children {
		nodes[node.ID] = node
	}
	for _, node := range wanted.Root.Children {
		id, isCopy := m.Copies[node.ID]
		if !isCopy {
			id = node.ID
		}
		if nodes[id] == nil {
			return nil, fmt.Errorf("column %s is not among those that are merged", node.Name)
		}
		for _, leaf := range nodes[id].Leaves() {
			o.sources = append(o.sources, leaf.Index)
		}
	}
	return o, nil
}

func (o *sinkWriter) write(ctx context.Context, batch *column.Batch) error {
	o.view.Rows = batch.Rows
	for i, source := range o.sources {
		o.view.Columns[i].Share(o.leaves[i], batch.Columns[source])
	}
	return o.sink.Write(ctx, o.view)
}
