package table

import (
	"context"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Analyzer reads and publishes a table's statistics for query planners.
type Analyzer interface {
	// Statistics describes the newest that a branch has, or returns nil. It reads
	// no manifest.
	Statistics(ctx context.Context, branch string) (*Statistics, error)
	// Analysis finds out what the branch's head lacks. It reads only, and refuses
	// a table that could not be committed to.
	Analysis(ctx context.Context, branch string, choose ColumnChoice) (Analysis, error)
}

// ColumnChoice picks primitive top-level columns from the current schema.
type ColumnChoice func(schema.Schema) (schema.Schema, error)

// Statistics says what was published, and how stale it is.
type Statistics struct {
	SnapshotID int64 // that they describe
	Published  time.Time
	Columns    []string
	// Partitions is set if that snapshot has a file of per-partition figures.
	Partitions bool
	// SnapshotsBehind counts the commits since, other than the one that published.
	SnapshotsBehind int64
	// RowsBehind is how many rows those commits record as added or removed,
	// compactions aside, or Unknown.
	RowsBehind int64
}

// Analysis is a format's part in computing the statistics of one snapshot.
type Analysis interface {
	// Snapshot is nil if the branch has none.
	Snapshot() *Snapshot
	// Reading says which rows are needed; nil is none. It refuses, by name, a
	// table whose rows cannot be read.
	Reading(ctx context.Context) (*Reading, error)
	// Publish commits what the snapshot lacks, if anything. Without rows, that is
	// only what needs none. Its errors are those of Compaction's Commit, and it
	// removes its own files.
	Publish(ctx context.Context, engine *rewrite.Engine, rows *Summaries, origin Origin) (Published, error)
}

// Reading is rows that an analysis needs.
type Reading struct {
	Reader RowReader
	Units  []Unit
	// Columns has at least one.
	Columns    schema.Schema
	NewSummary func(schema.Field) Summary
}

// Summary sums up the values of one column in bounded memory.
type Summary interface {
	// Add keeps nothing of the column's memory.
	Add(*column.Column)
	// Merge takes in another summary from the same maker, for the same column.
	Merge(Summary)
	// Memory is how many bytes it holds now: at most SummaryBytes, or SummaryValueBytes for each value.
	Memory() int64
	// Finish frees what it can, since no more will be added or merged into it.
	Finish()
}

// The bounds on Summary.Memory.
const SummaryBytes, SummaryValueBytes = 72 << 10, 128

// Summaries is the outcome of a Reading.
type Summaries struct {
	Rows    int64
	Columns []Summary // one for each of the Reading's, or nil if it could not be read
}

// Published is what an analysis committed; the zero value is nothing.
type Published struct {
	Files []string
	// SnapshotID is set in a format that publishes by a snapshot.
	SnapshotID *int64
	// Rows and Bytes are the table's after merging, if the format records them.
	Rows, Bytes *int64
	Columns     []ColumnStatistics
	// Partitions counts the rows of a file of per-partition figures.
	Partitions int
	// IncrementalColumns and IncrementalPartitions tell what was built on the
	// statistics of an earlier snapshot.
	IncrementalColumns, IncrementalPartitions bool
	// Skipped is what the table cannot have.
	Skipped []Skip
}

// ColumnStatistics are one column's figures; nil is not published.
type ColumnStatistics struct {
	Field                           schema.Field
	Distinct                        int64
	Min, Max                        schema.Value
	Nulls, AverageLength, MaxLength *int64
}
