package paimon

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// formatTable is a table with type=format-table, which only its catalog describes.
type formatTable struct {
	store    store.Store
	location string
	schema   restapi.Schema
	registry table.PartitionRegistry
}

func isFormatTable(described restapi.Table) bool {
	return tableschema.Options(described.Schema.Options).Word("type", "table") == "format-table" &&
		described.Schema.Options["file.format"] != ""
}

func newFormatTable(st store.Store, client *restapi.Client, name restapi.Identifier, described restapi.Table) table.FormatTable {
	t := &formatTable{store: st, location: strings.TrimRight(described.Path, "/"), schema: described.Schema}
	managed := tableschema.Options(t.schema.Options).Bool("metastore.partitioned-table", false)
	if managed && !described.IsExternal && len(t.schema.PartitionKeys) > 0 {
		t.registry = restPartitions{client, name}
	}
	return t
}

func (*formatTable) Format() string                      { return "paimon" }
func (t *formatTable) Location() string                  { return t.location }
func (t *formatTable) Store() store.Store                { return t.store }
func (t *formatTable) Options() map[string]string        { return t.schema.Options }
func (t *formatTable) Registry() table.PartitionRegistry { return t.registry }

func (t *formatTable) Layout() table.Layout {
	options := tableschema.Options(t.schema.Options)
	var spec *table.Spec
	if parsed := t.parseSchema(); parsed != nil {
		spec = meta.NewDataLayout(options).Spec(parsed)
	}
	return table.Layout{
		Spec:        spec,
		Keys:        t.schema.PartitionKeys,
		ValueOnly:   options.Bool("format-table.partition-path-only-value", false),
		DefaultName: options.Text("partition.default-name", "__DEFAULT_PARTITION__"),
		FileFormat:  options.Word("file.format", "parquet"),
	}
}

// Columns returns the columns with their types, or nil if the schema cannot be parsed.
func (t *formatTable) Columns() schema.Schema {
	if parsed := t.parseSchema(); parsed != nil {
		return parsed.Columns
	}
	return nil
}

func (t *formatTable) parseSchema() *tableschema.Schema {
	encoded, err := json.Marshal(t.schema)
	if err != nil {
		return nil
	}
	parsed, err := tableschema.Parse(encoded)
	if err != nil {
		return nil
	}
	return parsed
}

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
		p.Rows, p.Files = max(from.RecordCount, table.Unknown), max(from.FileCount, table.Unknown)
		p.Bytes = max(from.FileSizeInBytes, table.Unknown)
		if from.LastFileCreationTime >= 0 {
			p.LastCreated = time.UnixMilli(from.LastFileCreationTime).UTC()
		}
	}
	return partitions, nil
}

func (r restPartitions) Register(ctx context.Context, registration table.Registration) error {
	request := restapi.Registration{Specs: registration.Specs, Replace: registration.Replace}
	for _, report := range registration.Reports {
		counts := restapi.Counts{
			RecordCount: report.Rows, FileCount: report.Files, FileSizeInBytes: report.Bytes, LastFileCreationTime: restapi.Unknown,
		}
		if !report.LastCreated.IsZero() {
			counts.LastFileCreationTime = report.LastCreated.UnixMilli()
		}
		request.Statistics = append(request.Statistics, restapi.PartitionStatistics{
			Spec: report.Spec, Counts: counts, TotalBuckets: restapi.Unknown,
		})
	}
	for _, location := range registration.Locations {
		request.Options = append(request.Options, map[string]string{restapi.PathOption: location})
	}
	return r.client.Register(ctx, r.name, request)
}

func (r restPartitions) Drop(ctx context.Context, specs []table.PartitionSpec) error {
	return r.client.Unregister(ctx, r.name, specs)
}
