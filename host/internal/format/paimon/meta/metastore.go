package meta

import (
	"context"
	"time"
)

// Metastore is a Hive Metastore's list of one table's partitions, which writers keep under
// metastore.partitioned-table. One list serves all branches.
type Metastore interface {
	// PartitionKeys is empty if the metastore takes the table for an unpartitioned one.
	PartitionKeys(ctx context.Context) ([]string, error)
	Partitions(ctx context.Context) ([]ListedPartition, error)
	// ListedSince returns, by name, when partitions were added. It leaves out those that are gone.
	ListedSince(ctx context.Context, names []string) (map[string]time.Time, error)
	// Remove deletes no file, and succeeds if the partition is not listed.
	Remove(ctx context.Context, partition ListedPartition) error
	// Add leaves alone the partitions that are listed already.
	Add(ctx context.Context, partitions []ListedPartition) error
}

// ListedPartition is a partition as a metastore knows it.
type ListedPartition struct {
	// Name is KEY=VALUE/KEY=VALUE, escaped as a folder is.
	Name   string
	Values []string
	// Dir is the folder below the table's. Only Add needs it.
	Dir string
}
