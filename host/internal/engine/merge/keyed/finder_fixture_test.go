package keyed

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	ps "github.com/apache/arrow-go/v18/parquet/schema"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

var keyDialect = rewrite.Dialect{Int96: true}

// sortedRun is files that hold only keys.
type sortedRun struct {
	testing.TB
	key    schema.Schema
	files  []File
	ranges *storetest.Ranges
	memory int64
}

// foundKey is what a Finder reports, with the key's place among all that were sought.
type foundKey struct {
	key, file int
	position  int64
}

func newSortedRun(t testing.TB, key ...schema.Field) *sortedRun {
	return &sortedRun{TB: t, key: key, ranges: &storetest.Ranges{Store: store.New(nil)}, memory: 256 << 20}
}

func batchOf(columns schema.Schema, rows []row) *column.Batch {
	batch := column.NewBatch(must(column.NewLayout(columns, column.Storage{Int96: true})).Leaves)
	batch.Rows = len(rows)
	for i, c := range batch.Columns {
		for _, r := range rows {
			if r[i] == nil {
				c.AppendNull()
			} else {
				c.AppendScalar(must(c.Leaf.Encode(r[i])))
			}
		}
	}
	return batch
}

// ownFile is written by maintd.
func (r *sortedRun) ownFile(columns schema.Schema, settings rewrite.WriterSettings, rows []row) []byte {
	location := filepath.Join(r.TempDir(), "keys.parquet")
	task := rewrite.Task{Schema: columns, Dialect: keyDialect, Writer: settings, Locate: func(int) string { return location }}
	must(rewrite.WriteRows(r.Context(), r.ranges.Store, task, rows))
	return must(os.ReadFile(location))
}

// arrowFile is written by arrow-go, which works out statistics and indexes on its own.
func arrowFile(columns schema.Schema, groupRows int, rows []row, properties ...parquet.WriterProperty) []byte {
	var fields ps.FieldList
	for _, c := range batchOf(columns, nil).Columns {
		fields = append(fields, arrowNode(c.Leaf))
	}
	var out bytes.Buffer
	root := must(ps.NewGroupNode("root", parquet.Repetitions.Required, fields, -1))
	writer := file.NewParquetWriter(&out, root, file.WithWriterProps(parquet.NewWriterProperties(properties...)))
	for part := range slices.Chunk(rows, groupRows) {
		group := must(writer.AppendRowGroupChecked())
		for _, c := range batchOf(columns, part).Columns {
			must(writeWithArrow(must(group.NextColumn()), c))
		}
		must(0, group.Close())
	}
	must(0, writer.Close())
	return out.Bytes()
}

func arrowNode(leaf *column.Leaf) ps.Node {
	var logical ps.LogicalType = ps.NoLogicalType{}
	switch {
	case leaf.Type.Kind == schema.String:
		logical = ps.StringLogicalType{}
	case leaf.Type.Kind == schema.Decimal:
		logical = ps.NewDecimalLogicalType(int32(leaf.Type.Precision), int32(leaf.Type.Scale))
	case leaf.Type.Kind == schema.Timestamp && leaf.Physical == column.Int64:
		logical = ps.NewTimestampLogicalType(false, ps.TimeUnitMillis)
	}
	repetition := parquet.Repetition(leaf.MaxDef)
	return must(ps.NewPrimitiveNodeLogical(leaf.Name(), repetition, logical, parquet.Type(leaf.Physical), leaf.Width, int32(leaf.ID)))
}

func valuesAs[T any](c *column.Column, convert func([]byte) T) (values []T) {
	for i := range c.Values() {
		values = append(values, convert(c.Value(i)))
	}
	return values
}

func writeWithArrow(chunk file.ColumnChunkWriter, c *column.Column) (int64, error) {
	switch w := chunk.(type) {
	case *file.BooleanColumnChunkWriter:
		return w.WriteBatch(valuesAs(c, func(v []byte) bool { return v[0] != 0 }), c.Def, nil)
	case *file.Int32ColumnChunkWriter:
		return w.WriteBatch(arrow.GetData[int32](c.Data), c.Def, nil)
	case *file.Int64ColumnChunkWriter:
		return w.WriteBatch(arrow.GetData[int64](c.Data), c.Def, nil)
	case *file.Int96ColumnChunkWriter:
		return w.WriteBatch(valuesAs(c, func(v []byte) parquet.Int96 { return parquet.Int96(v) }), c.Def, nil)
	case *file.Float64ColumnChunkWriter:
		return w.WriteBatch(arrow.GetData[float64](c.Data), c.Def, nil)
	case *file.ByteArrayColumnChunkWriter:
		return w.WriteBatch(valuesAs(c, func(v []byte) parquet.ByteArray { return v }), c.Def, nil)
	case *file.FixedLenByteArrayColumnChunkWriter:
		return w.WriteBatch(valuesAs(c, func(v []byte) parquet.FixedLenByteArray { return v }), c.Def, nil)
	}
	return 0, fmt.Errorf("no writer for %T", chunk)
}

// padded makes a file too large to be read whole, with unused bytes before its footer.
func padded(data []byte) []byte {
	footer := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	return slices.Insert(data, footer, make([]byte, 300<<10)...)
}

// add appends a file with the given keys to the run.
func (r *sortedRun) add(data []byte, rows []row) *File {
	location := filepath.Join(r.TempDir(), "run.parquet")
	must(0, os.WriteFile(location, data, 0o600))
	input := rewrite.Input{Location: location, Size: int64(len(data)), Rows: int64(len(rows))}
	r.files = append(r.files, File{Input: input, Min: rows[0], Max: rows[len(rows)-1]})
	return &r.files[len(r.files)-1]
}

// find looks for some rows of keys, so many in each call.
func (r *sortedRun) find(keys *column.Batch, rows []int, perCall int) (found []foundKey, err error) {
	found = make([]foundKey, 0, len(rows))
	engine := &rewrite.Engine{Store: r.ranges, Budget: budget.New(r.memory), Threads: 1}
	task := rewrite.Task{Schema: r.key, Dialect: keyDialect}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) error {
		room := w.Room()
		finder := NewFinder(w, r.files, w.Layout())
		for some := range slices.Chunk(rows, perCall) {
			err := finder.Find(ctx, keys, some, func(row, file int, position int64) { found = append(found, foundKey{row, file, position}) })
			if err != nil {
				return err
			}
		}
		if finder.Close(); w.Room() != room {
			return fmt.Errorf("%d bytes are still charged", room-w.Room())
		}
		return nil
	}
	err = engine.Read(r.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil })
	return found, err
}

func (r *sortedRun) findAll(keys []row, perCall int) ([]foundKey, error) {
	return r.find(batchOf(r.key, keys), allRows(len(keys)), perCall)
}

func allRows(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}
