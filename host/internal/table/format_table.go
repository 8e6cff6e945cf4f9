package table

import (
	"context"
	"time"

	"maintd/host/internal/base/schema"
)

// FormatTable is a Paimon table with type=format-table: a folder of partition
// directories, with no snapshots.
type FormatTable interface {
	Handle
	// Columns is nil if the table's schema cannot be parsed.
	Columns() schema.Schema
	Layout() Layout
	// Options are the table's own. They can hold secrets, and must not be changed.
	Options() map[string]string
	// Registry is nil if partitions are discovered from the file system.
	Registry() PartitionRegistry
}

// Layout says how a FormatTable names its partitions' directories.
type Layout struct {
	Keys []string
	// Spec has the keys with their types, or is nil if the table's schema cannot be parsed.
	Spec *Spec
	// ValueOnly names a directory "v" rather than "k=v".
	ValueOnly bool
	// DefaultName is the value that stands for null.
	DefaultName string
	FileFormat  string // in lower case: parquet, orc, csv, ...
}

// PartitionSpec is a partition's values by key: the text of its directories,
// unescaped and never converted to the columns' types.
type PartitionSpec = map[string]string

// PartitionFigures measure a partition. Each count may be Unknown.
type PartitionFigures struct {
	Rows, Files, Bytes int64
	LastCreated        time.Time // zero if unknown
}

// PartitionReport is the figures of one partition.
type PartitionReport struct {
	Spec PartitionSpec
	PartitionFigures
}

// RegisteredPartition is what a catalog knows of a partition.
type RegisteredPartition struct {
	PartitionReport
	// Location is empty unless the partition has a custom one.
	Location string
}

// Registration is partitions to register, new or existing.
type Registration struct {
	Specs []PartitionSpec
	// Reports may cover only some of the specs. An unknown figure leaves the stored
	// one alone.
	Reports []PartitionReport
	// Replace sets the figures; otherwise they are added to the stored ones.
	Replace bool
	// Locations has one element for each spec, or none. A partition's default
	// directory takes its custom location away.
	Locations []string
}

// PartitionRegistry is the catalog's list of a FormatTable's partitions. A change
// goes in batches, and fails with fault.Partial if only some of them landed.
type PartitionRegistry interface {
	Partitions(ctx context.Context) ([]RegisteredPartition, error)
	// Named returns those of the specs that are registered.
	Named(ctx context.Context, specs []PartitionSpec) ([]RegisteredPartition, error)
	// Register fails with fault.Unknown if added figures may have been counted.
	Register(ctx context.Context, registration Registration) error
	// Drop unregisters partitions, and leaves their files.
	Drop(ctx context.Context, specs []PartitionSpec) error
}
