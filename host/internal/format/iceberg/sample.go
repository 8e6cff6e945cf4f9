package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/compact"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

type object = map[string]any

// CreateSample numbers the columns from 1, whatever ids they have. As in Java,
// the property format-version chooses the version.
func (format) CreateSample(ctx context.Context, st store.Store, location string, sample table.Sample) (table.Appender, error) {
	metadata, err := sampleMetadata(location, sample)
	if err != nil {
		return nil, err
	}
	if err := catalog.CreateFolder(ctx, st, location, metadata); err != nil {
		return nil, err
	}
	settings := table.CatalogSettings{Store: st, AllowUnlockedCommits: true}
	return appender{newTable(settings, catalog.OpenFolder(settings, location))}, nil
}

func sampleMetadata(location string, sample table.Sample) ([]byte, error) {
	columns, partition := []object{}, []object{}
	for i, f := range sample.Schema {
		name, err := meta.TypeName(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		columns = append(columns, object{"id": i + 1, "name": f.Name, "required": f.Required, "type": name})
	}
	for i, name := range sample.PartitionBy {
		source := slices.IndexFunc(sample.Schema, func(f schema.Field) bool { return f.Name == name })
		if source < 0 {
			return nil, fmt.Errorf("there is no column %q to partition by", name)
		}
		partition = append(partition, object{"name": name, "transform": "identity", "source-id": source + 1, "field-id": 1000 + i})
	}
	properties := meta.Properties{"write.parquet.compression-codec": "zstd"}
	maps.Copy(properties, sample.Properties)
	version, err := properties.Int("format-version", 2)
	if err != nil || version < 1 || version > meta.NewestWritableVersion {
		return nil, fmt.Errorf("a sample cannot have format version %q", properties["format-version"])
	}
	delete(properties, "format-version")
	columnsJSON := object{"type": "struct", "schema-id": 0, "fields": columns}
	document := object{
		"format-version": version, "table-uuid": uuid.NewString(), "location": location, "last-updated-ms": time.Now().UnixMilli(),
		"last-column-id": len(columns), "current-schema-id": 0, "schemas": []object{columnsJSON},
		"default-spec-id": 0, "partition-specs": []object{{"spec-id": 0, "fields": partition}}, "last-partition-id": 999 + len(partition),
		"default-sort-order-id": 0, "sort-orders": []object{{"order-id": 0, "fields": []object{}}},
		"properties": properties, "current-snapshot-id": -1, "snapshots": []object{},
	}
	if version == 1 {
		document["schema"], document["partition-spec"] = columnsJSON, partition
	} else {
		document["last-sequence-number"] = 0
	}
	if version > 2 {
		document["next-row-id"] = 0
	}
	return json.Marshal(document)
}

type appender struct{ table *Table }

func (p appender) Append(ctx context.Context, files [][][]schema.Value) error {
	s, err := p.table.scanner.Start(ctx, table.ScanOptions{})
	if err != nil {
		return err
	}
	op := &commit.Append{Changes: commit.Summary{Operation: "append"}}
	err = p.write(ctx, op, s, files)
	if err == nil {
		_, err = p.table.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, op)
	}
	if err == nil || fault.ClassOf(err) == fault.Unknown {
		return err
	}
	var written []string
	for _, f := range op.Files {
		written = append(written, f.Location)
	}
	return errors.Join(err, rewrite.Remove(ctx, p.table.Store(), written))
}

func (p appender) write(ctx context.Context, op *commit.Append, s *scan.Scan, files [][][]schema.Value) error {
	output, err := compact.NewOutput(p.table.Store(), s.Metadata, s.Layout)
	if err != nil {
		return err
	}
	for _, rows := range files {
		partition, err := samplePartition(s.Layout, rows)
		if err != nil {
			return err
		}
		written, err := output.WriteRows(ctx, partition, rows)
		if err != nil {
			return err
		}
		for _, w := range written {
			op.Files = append(op.Files, w)
			op.Changes.AddFile(partition, w.Rows, w.Size)
		}
	}
	return nil
}

func samplePartition(layout *meta.Layout, rows [][]schema.Value) (*table.Partition, error) {
	columns := layout.Schema.Fields
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row []schema.Value) bool { return len(row) != len(columns) }) {
		return nil, fmt.Errorf("a file needs rows of %d values", len(columns))
	}
	partition := &table.Partition{Spec: &layout.Spec.Spec}
	for _, f := range layout.Spec.Fields {
		i := slices.IndexFunc(columns, func(column schema.Field) bool { return column.ID == f.SourceID })
		if i < 0 || f.Transform != nil {
			return nil, fmt.Errorf("partition field %q is not a column", f.Name)
		}
		if slices.ContainsFunc(rows, func(row []schema.Value) bool { return schema.Compare(row[i], rows[0][i]) != 0 }) {
			return nil, fmt.Errorf("the rows of a file differ in %q", f.Name)
		}
		partition.Values = append(partition.Values, rows[0][i])
	}
	return partition, nil
}
