package partitionstats

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/format/iceberg/meta"
)

const (
	idPartition    = 1
	idSpec         = 2
	idTotalRecords = 10
	idUpdatedAt    = 11
	idUpdatedBy    = 12
	idVectors      = 13

	batchRows = 4096
)

// counterIDs has the field id of each Counter.
var counterIDs = [counters]int{3, 4, 5, 6, 7, 8, 9, idVectors}

var dialect = rewrite.Dialect{RootName: "table"}

// schema has the leaves of the partition first, and then those with ids 2 to 13.
func (t *Type) schema(formatVersion int) schema.Schema {
	var fields []schema.Field
	for i, f := range t.fields {
		fields = append(fields, schema.Field{ID: t.ids[i], Name: f.Name, Type: f.Type})
	}
	partition := schema.Type{Kind: schema.Struct, Fields: meta.StoredNames(fields)} // different specs can share a name
	integer, long, v3 := schema.Type{Kind: schema.Int32}, schema.Type{Kind: schema.Int64}, formatVersion >= 3
	columns := schema.Schema{
		{ID: idPartition, Name: "partition", Type: partition, Required: true},
		{ID: idSpec, Name: "spec_id", Type: integer, Required: true},
		{ID: counterIDs[DataRecords], Name: "data_record_count", Type: long, Required: true},
		{ID: counterIDs[DataFiles], Name: "data_file_count", Type: integer, Required: true},
		{ID: counterIDs[DataBytes], Name: "total_data_file_size_in_bytes", Type: long, Required: true},
		{ID: counterIDs[PositionDeleteRecords], Name: "position_delete_record_count", Type: long, Required: v3},
		{ID: counterIDs[PositionDeleteFiles], Name: "position_delete_file_count", Type: integer, Required: v3},
		{ID: counterIDs[EqualityDeleteRecords], Name: "equality_delete_record_count", Type: long, Required: v3},
		{ID: counterIDs[EqualityDeleteFiles], Name: "equality_delete_file_count", Type: integer, Required: v3},
		{ID: idTotalRecords, Name: "total_record_count", Type: long},
		{ID: idUpdatedAt, Name: "last_updated_at", Type: long},
		{ID: idUpdatedBy, Name: "last_updated_snapshot_id", Type: long},
	}
	if v3 {
		columns = append(columns, schema.Field{ID: idVectors, Name: "dv_count", Type: integer, Required: true})
	}
	return columns
}

// Write stores and verifies a tally of at least one partition, and returns the
// file's size. If it fails, it leaves no file.
func (t *Tally) Write(ctx context.Context, engine *rewrite.Engine, location string, formatVersion int) (int64, error) {
	rows := t.sorted()
	outputs, err := engine.Run(ctx, rewrite.Task{
		Schema: t.typ.schema(formatVersion), Dialect: dialect, Writer: rewrite.WriterSettings{Codec: "zstd"},
		Locate: func(int) string { return location },
		Pipeline: func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
			batch := column.NewBatch(w.Layout().Leaves)
			for some := range slices.Chunk(rows, batchRows) {
				batch.Reset()
				for _, r := range some {
					if err := r.appendTo(batch); err != nil {
						return err
					}
				}
				if err := sink.Write(ctx, batch); err != nil {
					return err
				}
			}
			return nil
		},
	}, nil)
	if err != nil {
		return 0, fmt.Errorf("writing the partition statistics: %w", err)
	}
	return outputs[0].Size, nil
}

func (r *row) appendTo(batch *column.Batch) error {
	batch.Rows++
	for i, c := range batch.Columns {
		value := r.value(i, c.Leaf.ID)
		if value == nil {
			c.AppendNull()
			continue
		}
		stored, err := c.Leaf.Encode(value)
		if err != nil {
			return err
		}
		c.AppendScalar(stored)
	}
	return nil
}

func (r *row) value(leaf, id int) schema.Value {
	switch counter := slices.Index(counterIDs[:], id); {
	case leaf < len(r.values):
		return r.values[leaf]
	case counter >= 0:
		return r.counts[counter]
	case id == idSpec:
		return int64(r.specID)
	case id == idUpdatedAt && r.updatedAt != nil:
		return *r.updatedAt
	case id == idUpdatedBy && r.updatedBy != nil:
		return *r.updatedBy
	default:
		return nil
	}
}

// Read loads a Parquet file of any format version.
func (t *Type) Read(ctx context.Context, engine *rewrite.Engine, file *meta.PartitionStatisticsFile) (tally *Tally, err error) {
	input := rewrite.Input{Location: file.Path, Size: file.Size}
	if input.Rows, err = countRows(ctx, engine, file); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file.Path, err)
	}
	columns := t.schema(3)
	for i := range columns {
		columns[i].Required = columns[i].ID <= counterIDs[DataBytes]
	}
	task := rewrite.Task{Inputs: []rewrite.Input{input}, Schema: columns, Dialect: dialect}
	err = engine.Read(ctx, task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
		tally = t.NewTally()
		return func(batch *column.Batch) error {
			for i := range batch.Rows {
				tally.add(t.decode(batch, i))
			}
			return nil
		}, nil
	})
	return tally, err
}

func (t *Type) decode(batch *column.Batch, at int) *row {
	r := &row{values: make([]schema.Value, len(t.ids))}
	for leaf, c := range batch.Columns {
		if c.IsNull(at) {
			continue
		}
		switch stored, counter := c.Scalar(at), slices.Index(counterIDs[:], c.Leaf.ID); {
		case leaf < len(r.values):
			r.values[leaf] = c.Leaf.Decode(stored)
		case counter >= 0:
			r.counts[counter] = column.Int(stored)
		case c.Leaf.ID == idSpec:
			r.specID = int(column.Int(stored))
		case c.Leaf.ID == idUpdatedAt:
			r.updatedAt = new(column.Int(stored))
		case c.Leaf.ID == idUpdatedBy:
			r.updatedBy = new(column.Int(stored))
		}
	}
	return r
}

// countRows reads the footer, since the table's metadata does not record them.
func countRows(ctx context.Context, engine *rewrite.Engine, file *meta.PartitionStatisticsFile) (int64, error) {
	return pq.CountRows(ctx, pq.Bytes{Size: file.Size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		return engine.Store.ReadAt(ctx, file.Path, p, offset)
	}})
}
