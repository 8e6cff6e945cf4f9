package manifest

import (
	"errors"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
)

// summary collects what a manifest list says about the entries of one manifest.
type summary struct {
	meta       Meta
	partitions map[string]*partitionEntries
}

type partitionEntries struct {
	count     int64
	firstFile string // for messages
}

// newSummary starts the bounds at those of an entry, which is yet to be added.
func newSummary(first *Entry) *summary {
	meta := Meta{
		Version:   recordVersion,
		MinBucket: new(first.Bucket), MaxBucket: new(first.Bucket),
		MinLevel: new(first.File.Level), MaxLevel: new(first.File.Level),
		TotalBuckets: new(first.TotalBuckets),
	}
	if id := first.File.FirstRowID; id != nil {
		meta.MinRowID, meta.MaxRowID = new(*id), new(*id)
	}
	return &summary{meta: meta, partitions: map[string]*partitionEntries{}}
}

func (s *summary) add(entry *Entry) {
	meta := &s.meta
	if entry.Kind == Add {
		meta.Added++
	} else {
		meta.Deleted++
	}
	meta.SchemaID = max(meta.SchemaID, entry.File.SchemaID)
	*meta.MinBucket, *meta.MaxBucket = min(*meta.MinBucket, entry.Bucket), max(*meta.MaxBucket, entry.Bucket)
	*meta.MinLevel, *meta.MaxLevel = min(*meta.MinLevel, entry.File.Level), max(*meta.MaxLevel, entry.File.Level)
	if entry.TotalBuckets <= 0 || meta.TotalBuckets != nil && *meta.TotalBuckets != entry.TotalBuckets {
		meta.TotalBuckets = nil
	}
	if id := entry.File.FirstRowID; id == nil || meta.MinRowID == nil {
		meta.MinRowID, meta.MaxRowID = nil, nil
	} else {
		*meta.MinRowID, *meta.MaxRowID = min(*meta.MinRowID, *id), max(*meta.MaxRowID, *id+entry.File.Rows-1)
	}
	partition := s.partitions[string(entry.Partition)]
	if partition == nil {
		partition = &partitionEntries{firstFile: entry.File.Name}
		s.partitions[string(entry.Partition)] = partition
	}
	partition.count++
}

// finish adds the size and the partition statistics. These are never truncated, and count a null once for each entry.
func (s *summary) finish(data []byte, types []schema.Type) (meta Meta, err error) {
	lower, upper := make([]schema.Value, len(types)), make([]schema.Value, len(types))
	nulls := make([]*int64, len(types))
	for i := range nulls {
		nulls[i] = new(int64)
	}
	for partition, entries := range s.partitions {
		values, err := binaryrow.Decode([]byte(partition), types)
		if err != nil {
			return Meta{}, fmt.Errorf("the partition of %q: %w", entries.firstFile, err)
		}
		for i, value := range values {
			if value == nil {
				*nulls[i] += entries.count
				continue
			}
			if lower[i] == nil || schema.Compare(value, lower[i]) < 0 {
				lower[i] = value
			}
			if schema.Compare(value, upper[i]) > 0 {
				upper[i] = value
			}
		}
	}
	meta = s.meta
	meta.Size = int64(len(data))
	meta.PartitionStats, err = NewStats(types, lower, upper, nulls)
	return meta, err
}

// NewStats encodes a lower bound, an upper bound and a null count for each
// type. Nil means unknown.
func NewStats(types []schema.Type, lower, upper []schema.Value, nulls []*int64) (Stats, error) {
	minRow, minErr := binaryrow.Encode(types, lower)
	maxRow, maxErr := binaryrow.Encode(types, upper)
	return Stats{Min: minRow, Max: maxRow, NullCounts: new(append([]*int64{}, nulls...))}, errors.Join(minErr, maxErr)
}
