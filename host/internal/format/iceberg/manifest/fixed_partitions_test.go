package manifest

import (
	"bytes"
	"strings"
	"testing"

	"maintd/host/internal/engine/avro"
)

const entryWithPartition = `{"type": "record", "name": "entry", "fields": [
	{"name": "status", "field-id": 0, "type": "int"},
	{"name": "data_file", "field-id": 2, "type": {"type": "record", "name": "file", "fields": [
		{"name": "partition", "field-id": 102, "type": {"type": "record", "name": "tuple", "fields": [
			{"name": "c", "field-id": 1000, "type": ["null", {"type": "KIND", "name": "f", "size": 1}]}]}},
		{"name": "record_count", "field-id": 103, "type": "long"}]}}]}`

func TestAFixedValueIsReadAsItWasWrittenThoughBothFormsDecode(t *testing.T) {
	const rows, looksLikeALength = 100, 0x02
	fromJava := map[string]string{javaHeaderKey: "{}"}
	for name, c := range map[string]struct {
		writtenAs string
		header    map[string]string
		value     byte
	}{
		"Java 1.12":                 {"bytes", fromJava, 0x80},
		"another library":           {"fixed", nil, looksLikeALength},
		"a Java that keeps to Avro": {"fixed", fromJava, looksLikeALength},
	} {
		t.Run(name, func(t *testing.T) {
			typ, err := avro.Parse([]byte(strings.Replace(entryWithPartition, "KIND", c.writtenAs, 1)))
			if err != nil {
				t.Fatal(err)
			}
			declared, _ := avro.Parse([]byte(strings.Replace(entryWithPartition, "KIND", "fixed", 1)))
			w, _ := avro.NewWriter(typ, c.header)
			dataFile := avro.Values{idPartition: avro.Values{1000: []byte{c.value}}, idRows: rows}
			if err := w.Append(avro.Values{idStatus: int(Added), idDataFile: dataFile}); err != nil {
				t.Fatal(err)
			}
			r := &Reader{}
			file, err := r.schemas.Open(w.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			file.Type = declared
			r.correctFixedPartitions(&File{listedRows: rows}, file)

			err = file.Each(func(entry *avro.Record) error {
				read := entry.Get(idDataFile).(*avro.Record)
				value := read.Get(idPartition).(*avro.Record).Get(1000).([]byte)
				if !bytes.Equal(value, []byte{c.value}) || read.Int(idRows, 0) != rows {
					t.Errorf("read the value %x with %d rows, want %x with %d", value, read.Int(idRows, 0), c.value, rows)
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}
