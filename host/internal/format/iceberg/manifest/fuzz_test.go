package manifest

import (
	"bytes"
	"compress/flate"
	"io"
	"math/big"
	"testing"
	"time"

	"maintd/host/internal/base/fuzztest"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// samplePartition has a field of most types, and metrics of a column for each.
func samplePartition() (*meta.Spec, *table.Partition, map[int]schema.Type, Metrics) {
	spec := &meta.Spec{Schema: &meta.Schema{JSON: []byte("{}")}, FieldsJSON: []byte("[]")}
	partition, types, bounds := &table.Partition{Spec: &spec.Spec}, map[int]schema.Type{}, map[int][]byte{}
	for i, field := range []struct {
		typ   schema.Type
		value schema.Value
	}{
		{schema.Type{Kind: schema.Int32}, int64(3)},
		{schema.Type{Kind: schema.Boolean}, true},
		{schema.Type{Kind: schema.Double}, 1.5},
		{schema.Type{Kind: schema.String}, "text"},
		{schema.Type{Kind: schema.Binary}, []byte{1}},
		{schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 2}, big.NewInt(-5)},
		{schema.Type{Kind: schema.TimestampTZ, Precision: 6}, time.Unix(7, 0).UTC()},
	} {
		spec.Fields = append(spec.Fields, table.PartitionField{Name: string(rune('a' + i)), SourceID: i, Type: field.typ})
		spec.FieldIDs, partition.Values = append(spec.FieldIDs, 1000+i), append(partition.Values, field.value)
		types[i], bounds[i] = field.typ, meta.EncodeValue(field.typ, field.value)
	}
	return spec, partition, types, Metrics{Values: map[int]int64{0: 9}, Nulls: map[int]int64{0: 1}, Lower: bounds, Upper: bounds}
}

// FuzzEntries reads a damaged manifest as scans and tallies do, and carries its
// entries over as a commit does.
func FuzzEntries(f *testing.F) {
	spec, partition, types, metrics := samplePartition()
	newWriter := func(version int, save func([]byte)) *Writer {
		layout := &meta.Layout{Specs: map[int]*meta.Spec{0: spec}}
		return &Writer{Version: version, Layout: layout, TargetSize: 1 << 20, Save: func(data []byte) (string, error) { save(data); return "m", nil }}
	}
	for i, content := range []Content{Data, EqualityDeletes, PositionDeletes} {
		w := newWriter(i+1, func(data []byte) {
			block := must(io.ReadAll(flate.NewReader(bytes.NewReader(fuzztest.AvroBlock(data)))))
			f.Add(must(new(avro.Schemas).Open(data)).Header["avro.schema"], block, content != Data)
		})
		file := DataFile{Location: "f", Partition: partition, Rows: 9, Size: 99, Metrics: metrics, Content: content, EqualityIDs: []int{1}, Referenced: "g"}
		must(0, w.Add(file, 1))
		must(w.Close())
	}
	f.Fuzz(func(t *testing.T, avroSchema string, block []byte, hasDeletes bool) {
		open := func(data []byte) (*Manifest, error) {
			avro, err := new(avro.Schemas).OpenAs(data, entryModel())
			file := &File{HasDeletes: hasDeletes, firstRowID: table.Unknown}
			return &Manifest{File: file, Spec: spec, content: content{avro: avro}, reader: &Reader{}}, err
		}
		data := fuzztest.AvroFile(avroSchema, "null", 1, block)
		fuzztest.Bounded(t, len(data), func() {
			m, err := open(data)
			if err != nil {
				return
			}
			_ = m.EachChange(func(c FileChange) { PartitionKey(c.Partition) })
			var location string
			w := newWriter(3, func(carried []byte) {
				var got string
				err := must(open(carried)).EachLive(func(e *Entry) error { got = e.Location; return nil })
				if err != nil || got != location {
					t.Errorf("%q was carried over as %q: %v", location, got, err)
				}
			})
			err = m.EachLive(func(e *Entry) error {
				_, _, _, _, _ = e.Stats(types), e.ValueCount(0), e.ReferencedFile(), e.Blob(), e.EqualityIDs()
				location = e.Location
				return w.Carry(m, e, Existing)
			})
			if err == nil {
				must(w.Close())
			}
		})
	})
}
