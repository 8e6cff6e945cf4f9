package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

func TestUnknownMetadataSurvivesACommit(t *testing.T) {
	f := newFixture(t, nil)
	f.edit(func(d object) {
		head := d["snapshots"].([]any)[1].(object)
		d["future"], head["future"] = object{"n": json.Number("9007199254740993")}, "<&>"
		d["statistics"] = []any{object{"snapshot-id": head["snapshot-id"], "future": true}}
		d["refs"].(object)["tag"] = object{"type": "tag", "snapshot-id": head["snapshot-id"], "max-ref-age-ms": 5}
		d["refs"].(object)["main"].(object)["min-snapshots-to-keep"] = 7
	})
	before := decodeJSON(f.metadata().Stored)
	f.check(f.commit(f.prepare()))
	after := decodeJSON(f.metadata().Stored)

	if _, inherited := after["snapshots"].([]any)[2].(object)["future"]; inherited {
		t.Error("the new snapshot inherited an unknown field")
	}
	for _, key := range []string{"snapshots", "snapshot-log", "metadata-log"} {
		list := after[key].([]any)
		after[key] = list[:len(list)-1]
	}
	for _, d := range []object{before, after} {
		d["current-snapshot-id"], d["last-updated-ms"], d["last-sequence-number"] = nil, nil, nil
		d["refs"].(object)["main"].(object)["snapshot-id"] = nil
	}
	if !reflect.DeepEqual(before, after) {
		t.Errorf("the metadata went from\n%v\nto\n%v", before, after)
	}
}

// readAvro uses an independent decoder.
func readAvro(file string) (schema object, records []object) {
	reader := must(ocf.NewReader(bytes.NewReader(must(os.ReadFile(file)))))
	for {
		var record object
		if err := reader.Decode(&record); errors.Is(err, io.EOF) {
			return decodeJSON(reader.Metadata()["avro.schema"]), records
		} else if err != nil {
			panic(err)
		}
		records = append(records, record)
	}
}

// addField rewrites an Avro file with one more field, in the record at the top
// or in its last field.
func (f *fixture) addField(file string, nested bool, codec ocf.Codec) {
	schema, records := readAvro(file)
	target := schema
	if nested {
		fields := schema["fields"].([]any)
		target = fields[len(fields)-1].(object)["type"].(object)
	}
	target["fields"] = slices.Insert(target["fields"].([]any), 1, any(object{
		"name": "future", "field-id": 900, "default": nil, "type": []any{"null", object{"type": "map", "values": "string"}},
	}))
	var out bytes.Buffer
	text := string(must(json.Marshal(schema)))
	w := must(ocf.NewWriter(&out, avro.MustParse(text), ocf.WithSchema(text), ocf.WithCodec(codec)))
	for _, record := range records {
		target := record
		if nested {
			target = record["data_file"].(object)
		}
		target["future"] = object{"k": "v"}
		f.check(w.Encode(record))
	}
	f.check(w.Close())
	f.check(os.WriteFile(file, out.Bytes(), 0o600))
}

func TestUnknownManifestFieldsSurviveInCarriedRecordsOnly(t *testing.T) {
	f := newFixture(t, nil)
	f.append("c")
	s := f.scan()
	for _, m := range s.List.Files {
		f.addField(m.Location, true, ocf.SnappyCodec())
		f.addField(m.Location, false, ocf.MustZstdCodec(nil, nil))
	}
	f.addField(s.Snapshot.ManifestList, false, ocf.DeflateCodec(1))
	f.check(f.commit(f.prepare()))

	_, list := readAvro(f.metadata().Head("main").ManifestList)
	if len(list) != 3 || list[0]["future"] != nil || list[1]["future"] == nil || list[2]["future"] != nil {
		t.Fatalf("want the added, the untouched and the rewritten manifest, got %v", list)
	}
	_, entries := readAvro(list[2]["manifest_path"].(string))
	var sequences []any
	for _, entry := range entries {
		if want := (object{"k": "v"}); !reflect.DeepEqual(entry["future"], want) || !reflect.DeepEqual(entry["data_file"].(object)["future"], want) {
			t.Errorf("an entry became %v", entry)
		}
		sequences = append(sequences, entry["status"], entry["sequence_number"], entry["file_sequence_number"])
	}
	if got := string(must(json.Marshal(sequences))); got != "[2,2,2,0,2,2,2,1,1,0,1,1]" {
		t.Errorf("statuses and sequence numbers are %s", got)
	}
}

func TestADamagedManifestFailsTheScan(t *testing.T) {
	f := newFixture(t, nil)
	file := f.scan().List.Files[0].Location
	whole := must(os.ReadFile(file))
	afterHeader := bytes.Index(whole, whole[len(whole)-16:]) + 16
	for _, length := range []int{0, 3, 100, afterHeader, afterHeader + 9, len(whole) - 1} {
		f.check(os.WriteFile(file, whole[:length], 0o600))
		if _, err := f.handle.Scan(t.Context(), scanAll); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("cut to %d bytes: %v", length, err)
		}
	}
}
