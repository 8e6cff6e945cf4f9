package avro

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fuzztest"
)

// readAll decodes every field of a file, and copies its records to another.
func readAll(t *testing.T, data []byte) {
	file, err := new(Schemas).Open(data)
	if err != nil {
		return
	}
	w, err := NewWriter(file.Type, nil)
	if err != nil {
		return
	}
	records := 0
	err = file.Each(func(r *Record) error {
		for id := range r.typ.index {
			r.Each(id, func(*Record) {})
			_, _, _ = r.Clone().Get(id), r.Int(id, 0), r.String(id)
		}
		records++
		return w.Append(r)
	})
	if err != nil {
		return
	}
	if file, err = new(Schemas).Open(w.Bytes()); err == nil {
		err = file.Each(func(*Record) error { records--; return nil })
	}
	if err != nil || records != 0 {
		t.Errorf("the copy lacks %d records: %v", records, err)
	}
}

func sampleBlock(f *testing.F) []byte {
	typ, err := Parse([]byte(sampleSchema))
	if err != nil {
		f.Fatal(err)
	}
	block, err := appendValue(nil, typ, Values{1: 7, 2: 1.5, 3: []any{Values{4: "text", 5: true}}})
	if err != nil {
		f.Fatal(err)
	}
	return block
}

func FuzzFiles(f *testing.F) {
	f.Add(fuzztest.AvroFile(sampleSchema, "null", 1, sampleBlock(f)))
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		block, err := codec.Compress(bytes.Repeat(sampleBlock(f), 9))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(fuzztest.AvroFile(sampleSchema, codec.Name(), 9, block))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, len(data), func() { readAll(t, data) })
	})
}

func FuzzSchemasWithTheirRecords(f *testing.F) {
	oneField := func(typ string) string {
		return `{"type": "record", "name": "r", "fields": [{"name": "a", "field-id": 1, "type": ` + typ + `}]}`
	}
	f.Add(sampleSchema, int64(1), sampleBlock(f))
	f.Add(oneField(`{"type": "map", "values": ["double", {"type": "fixed", "name": "x", "size": 1}, "bytes"]}`), int64(1), []byte("\x02\x02k\x02v\x00"))
	// Items of no bytes would let each block of an array claim all that follows it again.
	claims := slices.Concat(bytes.Repeat(binary.AppendVarint(nil, 2000), 3000), []byte{0}, make([]byte, 2000))
	f.Add(oneField(`{"type": "array", "items": "null"}}, {"name": "b", "type": {"type": "fixed", "name": "x", "size": 2000}`), int64(1), claims)
	f.Fuzz(func(t *testing.T, schema string, records int64, block []byte) {
		data := fuzztest.AvroFile(schema, "null", records, block)
		fuzztest.Bounded(t, len(data), func() { readAll(t, data) })
	})
}
