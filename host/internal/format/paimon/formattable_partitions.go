package paimon

import (
	"context"
	"time"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/table"
)

// restPartitions is a REST catalog's list of a format table's partitions.
type restPartitions struct {
	client *restapi.Client
	name   restapi.Identifier
}

func (r restPartitions) Partitions(ctx context.Context) ([]table.RegisteredPartition, error) {
	return registeredPartitions(r.client.Partitions(ctx, r.name))
}

func (r restPartitions) Named(ctx context.Context, specs []table.PartitionSpec) ([]table.RegisteredPartition, error) {
	return registeredPartitions(r.client.PartitionsNamed(ctx, r.name, specs))
}

func registeredPartitions(listed []restapi.Partition, err error) ([]table.RegisteredPartition, error) {
	if err != nil {
		return nil, err
	}
	partitions := make([]table.RegisteredPartition, len(listed))
	for i, from := range listed {
		p := &partitions[i]
		p.Spec, p.Location = from.Spec, from.Options[restapi.PathOption]
		p.Rows, p.Files, p.Bytes = max(from.RecordCount, table.Unknown), max(from.FileCount, table.Unknown), max(from.FileSizeInBytes, table.Unknown)
		if from.LastFileCreationTime >= 0 {
			p.LastCreated = time.UnixMilli(from.LastFileCreationTime).UTC()
		}
	}
	return partitions, nil
}

func (r restPartitions) Register(ctx context.Context, registration table.Registration) error {
	request := restapi.Registration{Specs: registration.Specs, Replace: registration.Replace}
	for _, report := range registration.Reports {
		counts := restapi.Counts{RecordCount: report.Rows, FileCount: report.Files, FileSizeInBytes: report.Bytes, LastFileCreationTime: restapi.Unknown}
		if !report.LastCreated.IsZero() {
			counts.LastFileCreationTime = report.LastCreated.UnixMilli()
		}
		request.Statistics = append(request.Statistics, restapi.PartitionStatistics{Spec: report.Spec, Counts: counts, TotalBuckets: restapi.Unknown})
	}
	for _, location := range registration.Locations {
		request.Options = append(request.Options, map[string]string{restapi.PathOption: location})
	}
	return r.client.Register(ctx, r.name, request)
}

func (r restPartitions) Drop(ctx context.Context, specs []table.PartitionSpec) error {
	return r.client.Unregister(ctx, r.name, specs)
}
