package manifest

import (
	"errors"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
)

// Encode writes a manifest, with any unknown fields that its entries were read
// with, and returns the summary for its list.
func Encode(name string, entries []Entry, partitionTypes []schema.Type, codec Codec) ([]byte, Meta, error) {
	if len(entries) == 0 {
		return nil, Meta{}, errors.New("a manifest needs at least one entry")
	}
	for i := range entries {
		entries[i].Version = recordVersion
	}
	data, err := writeRecords(entries, entryLayout, func(entry *Entry) unknownFields { return entry.unknown }, codec)
	if err != nil {
		return nil, Meta{}, err
	}
	meta := summarise(entries)
	meta.Name, meta.Size = name, int64(len(data))
	meta.PartitionStats, err = partitionStats(entries, partitionTypes)
	return data, meta, err
}

func summarise(entries []Entry) Meta {
	first := &entries[0]
	meta := Meta{
		Version:   recordVersion,
		MinBucket: new(first.Bucket), MaxBucket: new(first.Bucket),
		MinLevel: new(first.File.Level), MaxLevel: new(first.File.Level),
		TotalBuckets: new(first.TotalBuckets),
	}
	if id := first.File.FirstRowID; id != nil {
		meta.MinRowID, meta.MaxRowID = new(*id), new(*id)
	}
	for i := range entries {
		entry := &entries[i]
		if entry.Kind == Add {
			meta.Added++
		} else {
			meta.Deleted++
		}
		meta.SchemaID = max(meta.SchemaID, entry.File.SchemaID)
		*meta.MinBucket, *meta.MaxBucket = min(*meta.MinBucket, entry.Bucket), max(*meta.MaxBucket, entry.Bucket)
		*meta.MinLevel, *meta.MaxLevel = min(*meta.MinLevel, entry.File.Level), max(*meta.MaxLevel, entry.File.Level)
		if entry.TotalBuckets <= 0 || entry.TotalBuckets != first.TotalBuckets {
			meta.TotalBuckets = nil
		}
		if id := entry.File.FirstRowID; id == nil || meta.MinRowID == nil {
			meta.MinRowID, meta.MaxRowID = nil, nil
		} else {
			*meta.MinRowID, *meta.MaxRowID = min(*meta.MinRowID, *id), max(*meta.MaxRowID, *id+entry.File.Rows-1)
		}
	}
	return meta
}

// partitionStats are never truncated, and count a null once for each entry.
func partitionStats(entries []Entry, types []schema.Type) (Stats, error) {
	lower, upper := make([]schema.Value, len(types)), make([]schema.Value, len(types))
	nulls := make([]*int64, len(types))
	for i := range nulls {
		nulls[i] = new(int64)
	}
	for i := range entries {
		values, err := binaryrow.Decode(entries[i].Partition, types)
		if err != nil {
			return Stats{}, fmt.Errorf("the partition of %q: %w", entries[i].File.Name, err)
		}
		for field, value := range values {
			if value == nil {
				*nulls[field]++
				continue
			}
			if lower[field] == nil || schema.Compare(value, lower[field]) < 0 {
				lower[field] = value
			}
			if schema.Compare(value, upper[field]) > 0 {
				upper[field] = value
			}
		}
	}
	return NewStats(types, lower, upper, nulls)
}

// NewStats encodes a lower bound, an upper bound and a null count for each
// type. Nil means unknown.
func NewStats(types []schema.Type, lower, upper []schema.Value, nulls []*int64) (Stats, error) {
	minRow, minErr := binaryrow.Encode(types, lower)
	maxRow, maxErr := binaryrow.Encode(types, upper)
	return Stats{Min: minRow, Max: maxRow, NullCounts: new(append([]*int64{}, nulls...))}, errors.Join(minErr, maxErr)
}
