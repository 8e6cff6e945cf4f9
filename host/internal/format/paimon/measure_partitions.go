package paimon

import (
	"context"
	"encoding/json"

	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// MeasurePartitions adds up the live files of a snapshot of the table at location, for
// a server that holds the schema and snapshot files.
func MeasurePartitions(ctx context.Context, st store.Store, location string, schemaFile, snapshotFile []byte) ([]restapi.PartitionStatistics, error) {
	current, err := tableschema.Parse(schemaFile)
	if err != nil {
		return nil, err
	}
	var s meta.Snapshot
	if err := json.Unmarshal(snapshotFile, &s); err != nil {
		return nil, err
	}
	t := newTable(newCatalogSettings(table.CatalogSettings{Store: st}), location, commit.FilePublisher{})
	manifests, err := t.ReadManifests(ctx, &s)
	if err != nil {
		return nil, err
	}
	sum := commit.Delta{Partitions: map[string]*meta.PartitionChange{}}
	if err := t.EachLive(ctx, manifests, sum.Fold); err != nil {
		return nil, err
	}
	return restStatistics(meta.Proposal{Schema: current, PartitionChanges: sum.Partitions})
}
