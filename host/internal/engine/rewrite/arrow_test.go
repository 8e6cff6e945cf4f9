package rewrite_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	ps "github.com/apache/arrow-go/v18/parquet/schema"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// foreignFile writes model rows with arrow-go, in the spellings of other writers.
type foreignFile struct {
	noIDs, legacy, int96, unsigned bool
	decimals                       parquet.Type // Boolean for the usual storage
	groupRows                      int
	properties                     []parquet.WriterProperty
}

func (w foreignFile) node(f schema.Field, name string, repetition parquet.Repetition) ps.Node {
	id := int32(max(f.ID, -1))
	if w.noIDs {
		id = -1
	}
	child := func(f schema.Field, name string) ps.Node {
		if f.Required {
			return w.node(f, name, parquet.Repetitions.Required)
		}
		return w.node(f, name, parquet.Repetitions.Optional)
	}
	group := func(name string, r parquet.Repetition, as ps.ConvertedType, id int32, parts ...ps.Node) ps.Node {
		return must(ps.NewGroupNodeConverted(name, r, parts, as, id))
	}
	t, repeated, none := f.Type, parquet.Repetitions.Repeated, ps.ConvertedTypes.None
	switch t.Kind {
	case schema.Struct, schema.Variant:
		var parts []ps.Node
		for _, part := range partsOf(t) {
			parts = append(parts, child(part, part.Name))
		}
		return group(name, repetition, none, id, parts...)
	case schema.List:
		if w.legacy && t.Fields[0].Required {
			return group(name, repetition, ps.ConvertedTypes.List, id, w.node(t.Fields[0], "array", repeated))
		}
		return group(name, repetition, ps.ConvertedTypes.List, id, group("bag", repeated, none, -1, child(t.Fields[0], "item")))
	case schema.Map:
		key, value := child(t.Fields[0], "key"), child(t.Fields[1], "value")
		if w.legacy {
			return group(name, repetition, ps.ConvertedTypes.MapKeyValue, id, group("map", repeated, none, -1, key, value))
		}
		return group(name, repetition, ps.ConvertedTypes.Map, id, group("key_value", repeated, none, -1, key, value))
	default:
		logical, physical, length := w.storage(t)
		return must(ps.NewPrimitiveNodeLogical(name, repetition, logical, physical, length, id))
	}
}

func (w foreignFile) storage(t schema.Type) (ps.LogicalType, parquet.Type, int) {
	types, none := parquet.Types, ps.NoLogicalType{}
	unit := map[int]ps.TimeUnitType{3: ps.TimeUnitMillis, 6: ps.TimeUnitMicros, 9: ps.TimeUnitNanos}[t.Precision]
	intFor := func(small bool) parquet.Type {
		return map[bool]parquet.Type{true: types.Int32, false: types.Int64}[small]
	}
	switch t.Kind {
	case schema.Int8, schema.Int16, schema.Int32, schema.Int64:
		return ps.NewIntLogicalType(8<<(t.Kind-schema.Int8), !w.unsigned), intFor(t.Kind != schema.Int64), -1
	case schema.Decimal:
		logical := ps.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		if w.decimals == types.Boolean && t.Precision <= 18 {
			return logical, intFor(t.Precision <= 9), -1
		}
		if w.decimals == types.ByteArray {
			return logical, types.ByteArray, -1
		}
		return logical, types.FixedLenByteArray, 16
	case schema.Date:
		return ps.DateLogicalType{}, types.Int32, -1
	case schema.Time:
		return ps.NewTimeLogicalType(true, unit), intFor(t.Precision == 3), -1
	case schema.Timestamp, schema.TimestampTZ:
		if w.int96 {
			return none, types.Int96, -1
		}
		return ps.NewTimestampLogicalType(t.Kind == schema.TimestampTZ, unit), types.Int64, -1
	case schema.String:
		return ps.StringLogicalType{}, types.ByteArray, -1
	case schema.Fixed:
		return none, types.FixedLenByteArray, t.Length
	case schema.UUID:
		return ps.UUIDLogicalType{}, types.FixedLenByteArray, 16
	default:
		return none, map[schema.Kind]parquet.Type{
			schema.Boolean: types.Boolean, schema.Float: types.Float, schema.Double: types.Double, schema.Binary: types.ByteArray,
		}[t.Kind], -1
	}
}

type stripe struct {
	def, rep []int16
	values   []any
}

// shred adds a value to the stripes from the given one on, and returns the next.
func shred(stripes *[]stripe, at int, f schema.Field, value any, def, rep, depth int16) int {
	if value != nil && !f.Required {
		def++
	}
	switch f.Type.Kind {
	case schema.Struct, schema.Variant:
		r, _ := value.(record)
		for _, part := range partsOf(f.Type) {
			at = shred(stripes, at, part, r[part.ID], def, rep, depth)
		}
		return at
	case schema.List, schema.Map:
		entries, _ := value.([]any)
		if len(entries) == 0 {
			return shred(stripes, at, entryOf(f.Type), nil, def, rep, depth)
		}
		var next int
		for _, entry := range entries {
			next, rep = shred(stripes, at, entryOf(f.Type), entry, def+1, rep, depth+1), depth+1
		}
		return next
	default:
		if at == len(*stripes) {
			*stripes = append(*stripes, stripe{})
		}
		s := &(*stripes)[at]
		s.def, s.rep = append(s.def, def), append(s.rep, rep)
		if value != nil {
			s.values = append(s.values, typed{f.Type, value})
		}
		return at + 1
	}
}

type typed struct {
	schema.Type
	value schema.Value
}

func (v typed) integer() int64 {
	switch value := v.value.(type) {
	case *big.Int:
		return value.Int64()
	case time.Time:
		return value.UnixNano() / tenTo(9-v.Precision).Int64()
	}
	if v.Kind == schema.Time {
		return v.value.(int64) / tenTo(9-v.Precision).Int64()
	}
	return v.value.(int64)
}

func (v typed) bytes() []byte {
	switch value := v.value.(type) {
	case *big.Int:
		return new(big.Int).Mod(value, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
	case string:
		return []byte(value)
	}
	return v.value.([]byte)
}

// int96 counts as Paimon does, with negative nanoseconds before 1970.
func (v typed) int96() (stored parquet.Int96) {
	const dayMillis = 86_400_000
	at := v.value.(time.Time)
	binary.LittleEndian.PutUint64(stored[:], uint64(at.UnixMilli()%dayMillis*1e6+int64(at.Nanosecond()%1e6)))
	binary.LittleEndian.PutUint32(stored[8:], uint32(at.UnixMilli()/dayMillis+2440588))
	return stored
}

func writeStripe[T any](write func([]T, []int16, []int16) (int64, error), s stripe, convert func(typed) T) {
	values := make([]T, len(s.values))
	for i, v := range s.values {
		values[i] = convert(v.(typed))
	}
	must(write(values, s.def, s.rep))
}

func (s stripe) writeTo(chunk file.ColumnChunkWriter) {
	switch w := chunk.(type) {
	case *file.BooleanColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) bool { return v.value.(bool) })
	case *file.Int32ColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) int32 { return int32(v.integer()) })
	case *file.Int64ColumnChunkWriter:
		writeStripe(w.WriteBatch, s, typed.integer)
	case *file.Int96ColumnChunkWriter:
		writeStripe(w.WriteBatch, s, typed.int96)
	case *file.Float32ColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) float32 { return float32(v.value.(float64)) })
	case *file.Float64ColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) float64 { return v.value.(float64) })
	case *file.ByteArrayColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) parquet.ByteArray { return v.bytes() })
	case *file.FixedLenByteArrayColumnChunkWriter:
		writeStripe(w.WriteBatch, s, func(v typed) parquet.FixedLenByteArray { return v.bytes() })
	}
}

func (w foreignFile) write(t testing.TB, columns schema.Schema, rows []any) rewrite.Input {
	var out bytes.Buffer
	root := structOf(columns)
	root.ID = -1
	writer := file.NewParquetWriter(&out, w.node(root, "root", parquet.Repetitions.Required).(*ps.GroupNode),
		file.WithWriterProps(parquet.NewWriterProperties(w.properties...)))
	if w.groupRows == 0 {
		w.groupRows = len(rows) + 1
	}
	for part := range slices.Chunk(rows, w.groupRows) {
		var stripes []stripe
		for _, row := range part {
			shred(&stripes, 0, root, row, 0, 0, 0)
		}
		group := must(writer.AppendRowGroupChecked())
		for _, s := range stripes {
			s.writeTo(must(group.NextColumn()))
		}
		check(group.Close())
	}
	check(writer.Close())
	location := filepath.Join(t.TempDir(), "input.parquet")
	check(os.WriteFile(location, out.Bytes(), 0o600))
	return rewrite.Input{Location: location, Size: int64(out.Len()), Rows: int64(len(rows))}
}

// readRows reads a file through arrow-go's record assembly.
func readRows(location string, columns schema.Schema) []any {
	table := must(pqarrow.ReadTable(context.Background(), bytes.NewReader(must(os.ReadFile(location))), nil,
		pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	var rows []any
	for batches := array.NewTableReader(table, 0); batches.Next(); {
		batch := array.RecordToStructArray(batches.RecordBatch())
		for i := range batch.Len() {
			rows = append(rows, valueAt(batch, i, structOf(columns).Type))
		}
	}
	return rows
}

func valueAt(values arrow.Array, i int, t schema.Type) any {
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	if values.IsNull(i) {
		return nil
	}
	switch a := values.(type) {
	case *array.Struct:
		r := record{}
		for n, f := range partsOf(t) {
			if t.Kind == schema.Variant {
				n, _ = a.DataType().(*arrow.StructType).FieldIdx(f.Name)
			}
			r[f.ID] = valueAt(a.Field(n), i, f.Type)
		}
		return r
	case *array.String:
		return a.Value(i)
	case interface{ Value(int) []byte }:
		return a.Value(i)
	case array.ListLike:
		entries := []any{}
		for n, end := a.ValueOffsets(i); n < end; n++ {
			entries = append(entries, valueAt(a.ListValues(), int(n), entryOf(t).Type))
		}
		return entries
	case *array.Float32:
		return float64(a.Value(i))
	case *array.Float64:
		return a.Value(i)
	case *array.Decimal128:
		return a.Value(i).BigInt()
	case *array.Date32:
		return int64(a.Value(i))
	case *array.Time32:
		return int64(a.Value(i)) * 1e6
	case *array.Time64:
		return int64(a.Value(i)) * int64(a.DataType().(*arrow.Time64Type).Unit.Multiplier())
	case *array.Timestamp:
		return a.Value(i).ToTime(a.DataType().(*arrow.TimestampType).Unit)
	case *array.Boolean, *array.Int8, *array.Int16, *array.Int32, *array.Int64:
		return a.ValueStr(i)
	}
	panic(fmt.Sprintf("unexpected %T", values))
}
