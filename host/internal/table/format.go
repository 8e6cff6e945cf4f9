package table

import (
	"context"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/store"
)

// Format is what a format's package offers.
type Format interface {
	// OpenCatalog refuses, by name, a catalog type that it does not implement.
	OpenCatalog(ctx context.Context, settings CatalogSettings) (Catalog, error)
	// Recognizes reports whether the folder at location holds such a table.
	Recognizes(ctx context.Context, st store.Store, location string) (bool, error)
	// OpenFolder opens a table that is in no configured catalog.
	OpenFolder(ctx context.Context, settings CatalogSettings, location string) (Table, error)
	// CreateSample makes a new, empty append table in a folder, for the demo and
	// for tests that run without a JVM.
	CreateSample(ctx context.Context, st store.Store, location string, sample Sample) (Appender, error)
}

// Sample defines a table of primitive columns.
type Sample struct {
	Schema      schema.Schema
	PartitionBy []string // columns, partitioned by identity
	Properties  map[string]string
}

// Appender adds rows to a sample table.
type Appender interface {
	// Append commits one snapshot on the table's head, with one data file for
	// each element. The rows of a file all belong to one partition.
	Append(ctx context.Context, files [][][]schema.Value) error
}
