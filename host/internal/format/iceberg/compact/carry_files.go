package compact

import (
	"context"
	"encoding/binary"

	"github.com/google/uuid"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

const positionBatchRows = 4096

// writeDeletes stores the deleted rows of outputs as the format version asks.
func (o *Output) writeDeletes(ctx context.Context, a *commit.Attempt, outputs []*outputDeletes) error {
	if o.metadata.FormatVersion > 2 {
		return o.writeVectors(ctx, a, outputs)
	}
	engine := carryEngine(o.store)
	return parallel.Each(ctx, scan.ParallelReads, outputs, func(ctx context.Context, rows *outputDeletes) error {
		location := a.Track(dataLocation(o.metadata, rows.output.Partition, "maintd-"+uuid.NewString()+"-deletes.parquet"))
		return o.writePositions(ctx, engine, location, rows)
	})
}

func (rows *outputDeletes) entry(location string) *manifest.DataFile {
	return &manifest.DataFile{
		Content: manifest.PositionDeletes, Location: location, Partition: rows.output.Partition,
		Rows: int64(rows.positions.GetCardinality()), Referenced: rows.output.Location,
	}
}

func (o *Output) writePositions(ctx context.Context, engine *rewrite.Engine, location string, rows *outputDeletes) error {
	path := []byte(rows.output.Location)
	task := rewrite.Task{
		Schema: positionColumns, Dialect: dialect, Writer: rewrite.WriterSettings{Codec: o.settings.Codec},
		Locate: func(int) string { return location },
	}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		batch, each := column.NewBatch(w.Layout().Leaves), rows.positions.Iterator()
		var position [8]byte
		for each.HasNext() {
			for batch.Reset(); batch.Rows < positionBatchRows && each.HasNext(); batch.Rows++ {
				batch.Columns[0].AppendScalar(path)
				batch.Columns[1].AppendScalar(binary.LittleEndian.AppendUint64(position[:0], each.Next()))
			}
			if err := sink.Write(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	}
	written, err := engine.Run(ctx, task, nil)
	if err != nil {
		return err
	}
	file := rows.entry(location)
	// Readers that do not know referenced_data_file go by equal bounds on the path.
	bounds := func(position uint64) map[int][]byte {
		return map[int][]byte{manifest.FilePathColumn: path, manifest.PositionColumn: binary.LittleEndian.AppendUint64(nil, position)}
	}
	file.Size, file.SplitOffsets = written[0].Size, written[0].RowGroupOffsets
	file.Metrics = manifest.Metrics{Lower: bounds(rows.positions.Minimum()), Upper: bounds(rows.positions.Maximum())}
	rows.stored = file
	return nil
}

// writeVectors puts all the vectors in one Puffin file.
func (o *Output) writeVectors(ctx context.Context, a *commit.Attempt, outputs []*outputDeletes) error {
	location := dataLocation(o.metadata, &table.Partition{Spec: &table.Spec{}}, "maintd-"+uuid.NewString()+"-deletes.puffin")
	vectors := make([]meta.DeletionVector, len(outputs))
	for i, rows := range outputs {
		vectors[i] = meta.DeletionVector{DataFile: rows.output.Location, Positions: rows.positions}
	}
	data, err := meta.EncodeVectors(vectors)
	if err != nil {
		return err
	}
	if err := o.store.Write(ctx, a.Track(location), data); err != nil {
		return err
	}
	for i, rows := range outputs {
		rows.stored = rows.entry(location)
		rows.stored.Size = int64(len(data))
		rows.stored.Vector = manifest.Blob{Offset: vectors[i].Offset, Size: vectors[i].Size}
	}
	return nil
}
