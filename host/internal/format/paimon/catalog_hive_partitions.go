package paimon

import (
	"context"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// hivePartitions is a meta.Metastore.
type hivePartitions struct {
	client   *hive.Client
	id       table.Identifier
	location string
}

// record fails if the name has passed to another table, whose partitions are not ours to judge.
func (h hivePartitions) record(ctx context.Context) (*hive.Table, error) {
	record, err := h.client.Table(ctx, h.id.Database, h.id.Table)
	if err == nil && hiveLocation(record) != h.location {
		return nil, fault.Conflictf("the metastore's table %s is no longer the one at %s; run the job again", h.id, h.location)
	}
	return record, err
}

func (h hivePartitions) PartitionKeys(ctx context.Context) (keys []string, _ error) {
	record, err := h.record(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range record.PartitionKeys {
		keys = append(keys, key.Name)
	}
	return keys, nil
}

func (h hivePartitions) Partitions(ctx context.Context) ([]meta.ListedPartition, error) {
	names, err := h.client.PartitionNames(ctx, h.id.Database, h.id.Table)
	if err != nil {
		return nil, err
	}
	partitions := make([]meta.ListedPartition, len(names))
	for i, name := range names {
		partitions[i].Name = name
		if partitions[i].Values, err = hive.PartitionValues(name); err != nil {
			return nil, err
		}
	}
	_, err = h.record(ctx)
	return partitions, err
}

func (h hivePartitions) ListedSince(ctx context.Context, names []string) (map[string]time.Time, error) {
	return h.client.PartitionCreationTimes(ctx, h.id.Database, h.id.Table, names)
}

func (h hivePartitions) Remove(ctx context.Context, partition meta.ListedPartition) error {
	return h.client.DropPartition(ctx, h.id.Database, h.id.Table, partition.Values)
}

// Add describes each partition as a Java writer does.
func (h hivePartitions) Add(ctx context.Context, partitions []meta.ListedPartition) error {
	record, err := h.record(ctx)
	if err != nil {
		return err
	}
	added := make([]*hive.Partition, len(partitions))
	for i, partition := range partitions {
		added[i] = hive.NewPartition(record, partition.Values)
		location := store.Join(h.location, partition.Dir) + "/"
		if record.Parameters[locationParameter] != "" {
			added[i].Parameters[locationParameter] = location
		} else {
			added[i].Sd.Location = location
		}
	}
	return h.client.AddPartitions(ctx, record, added)
}
