package compact

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/dating"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// positionBatchRows is small, as each row repeats the path of its data file.
const positionBatchRows = 512

// fileDeletes is all the deleted rows of one data file, which are at least one.
type fileDeletes struct {
	dataFile  string
	partition *table.Partition
	positions *roaring64.Bitmap
	date      scan.Date // of the oldest
}

// storedDeletes says what a new delete file holds. It is the output's Tag.
type storedDeletes struct {
	dataFile          string
	rows, first, last int64
	vector            manifest.Blob // zero in a position delete file
}

func (d fileDeletes) describe() storedDeletes {
	p := d.positions
	return storedDeletes{dataFile: d.dataFile, rows: int64(p.GetCardinality()), first: int64(p.Minimum()), last: int64(p.Maximum())}
}

// deletesTask returns a task, without a pipeline, whose sink is for writeDeletes.
func (o *Output) deletesTask() rewrite.Task {
	return rewrite.Task{Schema: positionColumns, Dialect: dialect, Writer: rewrite.WriterSettings{Codec: o.settings.Codec}}
}

// writeDeletes stores deleted rows as the format version asks.
func (o *Output) writeDeletes(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink, deletes []fileDeletes) error {
	write := o.writePositions
	if o.metadata.FormatVersion > 2 {
		write = o.writeVector
	}
	for _, d := range deletes {
		if err := write(ctx, w, sink, d); err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) deletesTarget(partition *table.Partition, date scan.Date, extension string, stored storedDeletes) rewrite.Target {
	locate := func(int) string {
		return dataLocation(o.metadata, partition, "maintd-"+uuid.NewString()+dating.NameMark(date)+"-deletes."+extension)
	}
	return rewrite.Target{Locate: locate, Tag: stored}
}

func (o *Output) writePositions(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink, d fileDeletes) error {
	if err := sink.Start(o.deletesTarget(d.partition, d.date, "parquet", d.describe())); err != nil {
		return err
	}
	path, batch := []byte(d.dataFile), column.NewBatch(w.Layout().Leaves)
	held := w.Hold()
	defer held.Release()
	if err := held.Raise(2 * positionBatchRows * int64(len(path)+16)); err != nil {
		return err
	}
	var position [8]byte
	for each := d.positions.Iterator(); each.HasNext(); {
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

// writeVector gives a vector a Puffin file of its own. Java's incremental expiry removes
// the file of a replaced vector, even if it holds others that are live.
func (o *Output) writeVector(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink, d fileDeletes) error {
	held := w.Hold()
	defer held.Release()
	if err := held.Raise(4 * int64(d.positions.GetSizeInBytes())); err != nil { // the file, and the vector's copies
		return err
	}
	vectors := []meta.DeletionVector{{DataFile: d.dataFile, Positions: d.positions}}
	data, err := meta.EncodeVectors(vectors)
	if err != nil {
		return err
	}
	stored := d.describe()
	stored.vector = manifest.Blob{Offset: vectors[0].Offset, Size: vectors[0].Size}
	decoded, _, err := deletionvector.Decode(data[stored.vector.Offset:][:stored.vector.Size])
	if err != nil {
		return fmt.Errorf("verifying the new deletion vector of %s: %w", d.dataFile, err)
	} else if !decoded.Equals(d.positions) {
		return fmt.Errorf("the new deletion vector of %s does not hold the deleted rows", d.dataFile)
	}
	return sink.Attach(ctx, o.deletesTarget(d.partition, d.date, "puffin", stored), data)
}

// deleteEntries returns the manifest entries of what writeDeletes has stored, each without its partition.
func deleteEntries(outputs []rewrite.Output) (entries []manifest.DataFile) {
	for _, output := range outputs {
		if stored, ok := output.Tag.(storedDeletes); ok {
			entries = append(entries, stored.entry(output))
		}
	}
	return entries
}

func (s storedDeletes) entry(in rewrite.Output) manifest.DataFile {
	entry := manifest.DataFile{
		Content: manifest.PositionDeletes, Location: in.Location, Size: in.Size, SplitOffsets: in.RowGroupOffsets,
		Rows: s.rows, Referenced: s.dataFile, Vector: s.vector,
	}
	if s.vector.Size == 0 {
		// Readers that do not know referenced_data_file go by equal bounds on the path.
		bounds := func(position int64) map[int][]byte {
			return map[int][]byte{
				manifest.FilePathColumn: []byte(s.dataFile), manifest.PositionColumn: binary.LittleEndian.AppendUint64(nil, uint64(position)),
			}
		}
		entry.Metrics = manifest.Metrics{Lower: bounds(s.first), Upper: bounds(s.last)}
	}
	return entry
}
