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
	// Expiry, if set, drops records before they are merged.
	Expiry *Expiry
	// Lookup, if set, makes each record that is not settled the whole value of its key.
	Lookup *Lookup
	// Changelog, if set, is told how each key differs from its settled record.
	Changelog *Changelog
	// KeepsFiles writes no merged records, since the files stay as they are. The merge
	// then serves only its Lookup and its Changelog.
	KeepsFiles bool
	// MayHaveMisfits is set if some file has values from before a change of their type.
	MayHaveMisfits bool
}

// File has each of its keys once, in order.
type File struct {
	Input    rewrite.Input
	Min, Max []schema.Value
	// Settled marks a file whose records are whole values that readers have seen. Of a
	// key's settled records, only the newest counts.
	Settled bool

	age int64
}

// ageField travels with each record, and is the place of its file in Merge.Files.
// Settled files count on from settledAge.
var ageField = schema.Field{ID: column.NoID + 1, Name: "age", Required: true, Type: schema.Type{Kind: schema.Int64}}

const settledAge = 1 << 32

// outputBytes is about what a merge charges besides its readers.
const outputBytes = 4 << 20

const (
	// rowsOfPass is for two spilled runs, the output, and a frame before and after compression.
	rowsOfPass = 7
	// rowsOfVersion is for a version that is kept until all of its key have been read.
	rowsOfVersion = 3
)

// Install makes a task give the merged records. Its schema may have any of the
// merge's columns.
func (m *Merge) Install(task *rewrite.Task) {
	runs := runsOf(aged(m.Files))
	readers := len(runs)
	if m.Lookup != nil {
		readers += len(m.Lookup.Runs)
	}
	task.Inputs = slices.Concat(runs...)
	task.Needs = rewrite.Needs{Readers: min(readers, maxReaders), Memory: outputBytes, Rows: m.rowsAtOnce(readers)}
	if m.Lookup != nil {
		task.Needs.Others = inputsOf(slices.Concat(m.Lookup.Runs...))
		task.Needs.Probers = len(m.Lookup.Runs)
	}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		return m.deferringMisfits().run(ctx, w, sink)
	}
}

// keepsTwoVersions reports whether only a key's last fresh and newest settled records count.
func (m *Merge) keepsTwoVersions() bool {
	return m.Rules.Engine == Deduplicate && !m.Rules.IgnoreRetractions
}

// rowsAtOnce is rewrite.Needs.Rows for a merge of so many runs.
func (m *Merge) rowsAtOnce(runs int) int {
	switch {
	case m.Rules.Engine == Deduplicate && !m.hasSettledRecords():
		return rowsOfPass
	case m.keepsTwoVersions():
		return rowsOfPass + 4*rowsOfVersion
	case m.Rules.Engine.Folds():
		return rowsOfPass + runs*(rowsOfVersion+copiesInUse)
	default:
		return rowsOfPass + runs*rowsOfVersion
	}
}

func inputsOf(files []File) (inputs []rewrite.Input) {
	for _, file := range files {
		inputs = append(inputs, file.Input)
	}
	return inputs
}

func (m *Merge) run(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
	older, err := m.lookUp(ctx, w)
	if err != nil || m.KeepsFiles && m.Changelog == nil {
		return err
	}
	p, err := m.newPasses(w)
	if err != nil {
		return err
	}
	p.thinsVersions = m.keepsTwoVersions()
	writer, err := m.newSinkWriter(p.shape.layout, w.Layout(), sink)
	if err != nil {
		return err
	}
	files := aged(slices.Concat(m.Files, older.files))
	m.watchMisfits(w, p.shape.layout, files, writer)
	cursors, rows, err := p.prepare(ctx, runsOf(files))
	if err != nil {
		return err
	}
	if rows > 0 {
		sink.Expect(rows)
	}
	out := p.newOutput(func(batch *column.Batch) error {
		if m.KeepsFiles {
			return nil
		}
		return writer.write(ctx, batch)
	})
	out.dropRetractions = m.DropRetractions
	s := &settler{Merge: m, shape: p.shape, out: out, takenKeys: older.takenKeys}
	if m.Changelog != nil {
		s.log = p.newChangeWriter(writer)
	}
	if err := p.shape.pass(ctx, cursors, s.reduction()); err != nil {
		return err
	}
	if err := out.flush(); err != nil {
		return err
	}
	return s.log.finish(ctx)
}

// aged gives files, which are newest first, their ages.
func aged(files []File) []File {
	files = slices.Clone(files)
	for i := range files {
		files[i].age = int64(i)
		if files[i].Settled {
			files[i].age += settledAge
		}
	}
	return files
}

// runsOf strings aged files into as few sorted runs as their ranges allow.
func runsOf(files []File) [][]rewrite.Input {
	type end struct {
		key []schema.Value
		run int
	}
	var runs [][]rewrite.Input
	var ends []end // lowest first
	for _, file := range inKeyOrder(files) {
		run := len(runs)
		if len(ends) > 0 && CompareKeys(ends[0].key, file.Min) < 0 {
			run, ends = ends[0].run, ends[1:]
		} else {
			runs = append(runs, nil)
		}
		runs[run] = append(runs[run], file.inputWithAge())
		at, _ := slices.BinarySearchFunc(ends, file.Max, func(e end, key []schema.Value) int { return CompareKeys(e.key, key) })
		ends = slices.Insert(ends, at, end{file.Max, run})
	}
	return runs
}

func inKeyOrder(files []File) []File {
	return slices.SortedStableFunc(slices.Values(files), func(a, b File) int { return CompareKeys(a.Min, b.Min) })
}

func (f File) inputWithAge() rewrite.Input {
	input := f.Input
	input.Constants = map[int]schema.Value{ageField.ID: f.age}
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
	// check, if set, may refuse a batch.
	check func(context.Context, *column.Batch) error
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
	if o.check != nil {
		if err := o.check(ctx, batch); err != nil {
			return err
		}
	}
	o.view.Rows = batch.Rows
	for i, source := range o.sources {
		o.view.Columns[i].Share(o.leaves[i], batch.Columns[source])
	}
	defer o.view.DropOutsize()
	return o.sink.Write(ctx, o.view)
}
