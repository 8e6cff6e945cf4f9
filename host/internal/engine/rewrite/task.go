// Package rewrite merges Parquet files into other Parquet files, and proves
// the result. It knows no table format.
package rewrite

import (
	"context"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
)

// Task is one group of files to rewrite. Without a Pipeline, rows keep their
// order: that of the inputs, then that within each.
type Task struct {
	Inputs []Input
	// Schema is the outputs' columns. Inputs are projected into it by field id.
	Schema  schema.Schema
	Dialect Dialect
	Writer  WriterSettings
	Sizes   Sizes
	// Locate names the n-th output, from 0. Every call gives a fresh location.
	Locate func(n int) string

	// Pipeline, if set, makes the rows in place of plain concatenation. Inputs must
	// still list the data files: memory is planned and progress is told by them.
	Pipeline Pipeline
	Needs    Needs
	// JoinsInputs says that an input may lack columns which another has for the same rows.
	JoinsInputs bool
	// Observe, if set, makes an observer for each output, which comes back in
	// Output.Observer. An attempt that is given up takes its observers with it.
	Observe func() Observer
	// Indexer, if set, fills in Output.Index.
	Indexer *Indexer
	// Sidecar, if set, fills in Output.Sidecar.
	Sidecar *Sidecar
	// Trace records where each row went, for Follow.
	Trace bool
	// Reencode decodes and encodes every value, even where pages could be moved.
	Reencode bool
	// Sorted says that the pipeline gives rows in the order of a key. Unless the
	// writer's settings give a size, row groups are then small, so that lookups skip most.
	Sorted bool
}

// Pipeline opens sources in a workspace and gives their rows to a sink. It is
// called again with a new workspace and sink if it had to give way for lack of
// memory, so it keeps no state between calls and wraps errors with %w.
type Pipeline func(ctx context.Context, w *Workspace, sink *Sink) error

// Needs is what a pipeline would like. It is reserved at the start as far as the
// budget allows, which makes it less likely that the task has to start again.
type Needs struct {
	// Readers is how many sources it would have open at once. Their buffers are
	// sized for that.
	Readers int
	// Memory is what its operators would charge if nothing were spilled.
	Memory int64

	// The rest is what it cannot do without, and goes into the need that a failed task states.

	// Rows is how many rows its operators hold at once, with their copies, however little room they have.
	Rows int
	// Joined is how many sources it must have open at once, if more than one.
	Joined int
	// Least is what else its operators may charge.
	Least int64
	// Others are the files that it may read beside the task's inputs, and Probers how many
	// of those it searches at once.
	Others  []Input
	Probers int
}

// Observer sees the rows of one output, in order, with their variants as they are stored.
type Observer interface {
	// Observe is given at least one row. It copies what it keeps.
	Observe(batch *column.Batch, from, to int)
}

// Dialect is where table formats differ in how they store a type in Parquet.
// A time or timestamp takes the coarsest of millis, micros and nanos that holds
// its precision.
type Dialect struct {
	RootName string
	// Int96 stores timestamps finer than microseconds as INT96.
	Int96 bool
	// TimeIsUTC marks TIME columns as adjusted to UTC.
	TimeIsUTC bool
	// PlainVariant stores a variant as a group with no annotation, of value (id 0)
	// and then metadata (id 1). Shredded ones are then read and written as in Paimon.
	PlainVariant bool
}

// WriterSettings are a table's Parquet options. Zero sizes mean the defaults.
type WriterSettings struct {
	Codec           string // uncompressed, snappy, gzip, zstd, brotli, lz4 or lz4_raw
	Level           int    // 0 is the codec's default
	RowGroupBytes   int64  // lowered when the memory budget demands it
	PageBytes       int64
	PageRows        int64
	DictionaryBytes int64
	NoDictionary    bool
	PageV2          bool
	// BloomFilters maps a field id to the false-positive rate that it asks for.
	BloomFilters map[int]float64
	// NoStatistics lists the field ids whose Parquet statistics are turned off.
	NoStatistics []int
	Shredding    Shredding
}

// Sizes say where to start another output, in bytes as written.
type Sizes struct {
	// Split is the size at which an output is closed, unless all remaining rows
	// are expected to fit within Max.
	Split int64
	Max   int64
}

// Output is one written and verified file.
type Output struct {
	Location        string
	Size            int64
	Rows            int64
	PlainSize       int64 // of its pages before compression
	RowGroupOffsets []int64
	// Columns has an entry, by field id, for every primitive field at any depth.
	Columns map[int]ColumnMetrics
	// Nulls counts, by field id, the null rows of every top-level column, nested
	// ones included.
	Nulls map[int]int64
	// Shredded lists the field ids of the variants that have typed columns.
	Shredded []int
	// Paths says how the values got here.
	Paths Paths
	// Tag and Aside are those of the Target under which the file was written.
	Tag   any
	Aside bool
	// Observer, from Task.Observe, has seen the file's rows.
	Observer Observer
	// Index, from Task.Indexer, may be a second file: see Locations.
	Index Index
	// Sidecar is the location of the file from Task.Sidecar.
	Sidecar string

	trace    *trace
	firstRow int64 // among all the task's outputs
}

// Paths counts values by the way that they took.
type Paths = pq.Paths

// ColumnMetrics are exact, but for bounds of column.MaxBoundBytes or more, which are rounded
// outwards. Bounds are nil if the field has no value but nulls and NaN, or none can be rounded up.
type ColumnMetrics struct {
	// The bounds of a geometry are the column.Extent's Corners.
	schema.Stats
	Values int64 // with nulls, as Parquet counts them
	Bytes  int64 // on disk
}
