package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/apache/iceberg-go/puffin"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

const (
	// rowPositionColumn is the field id of _pos, which a deletion vector is about.
	rowPositionColumn = 2147483645
	positionBatchRows = 4096
)

// writeDeletes stores the deleted rows of outputs as the format version asks.
func (o *output) writeDeletes(ctx context.Context, a *attempt, outputs []*carried) error {
	if o.metadata.FormatVersion > 2 {
		return o.writeVectors(ctx, a, outputs)
	}
	engine := a.engine()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, rows := range outputs {
		group.Go(func() error {
			location := a.own(dataLocation(o.metadata, rows.output.Partition, "maintd-"+uuid.NewString()+"-deletes.parquet"))
			return o.writePositions(ctx, engine, location, rows)
		})
	}
	return group.Wait()
}

func (rows *carried) entry(location string) *manifest.DataFile {
	return &manifest.DataFile{
		Content: manifest.PositionDeletes, Location: location, Partition: rows.output.Partition,
		Rows: int64(rows.positions.GetCardinality()), Referenced: rows.output.Location,
	}
}

func (o *output) writePositions(ctx context.Context, engine *rewrite.Engine, location string, rows *carried) error {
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
func (o *output) writeVectors(ctx context.Context, a *attempt, outputs []*carried) error {
	location := dataLocation(o.metadata, &table.Partition{Spec: &table.Spec{}}, "maintd-"+uuid.NewString()+"-deletes.puffin")
	var data bytes.Buffer
	w, err := puffin.NewWriter(&data)
	if err != nil {
		return err
	}
	files := make([]*manifest.DataFile, len(outputs))
	for i, rows := range outputs {
		frame, err := deletionvector.Encode(rows.positions, deletionvector.Bits64)
		if err != nil {
			return err
		}
		files[i] = rows.entry(location)
		blob, err := w.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{rowPositionColumn},
			Properties: map[string]string{"referenced-data-file": files[i].Referenced, "cardinality": strconv.FormatInt(files[i].Rows, 10)},
		}, frame)
		if err != nil {
			return err
		}
		files[i].Vector = manifest.Blob{Offset: blob.Offset, Size: blob.Length}
	}
	if err := errors.Join(w.SetCreatedBy("maintd"), w.Finish()); err != nil {
		return err
	}
	if err := a.table.store.Write(ctx, a.own(location), data.Bytes()); err != nil {
		return err
	}
	for i, rows := range outputs {
		files[i].Size, rows.stored = int64(data.Len()), files[i]
	}
	return nil
}
