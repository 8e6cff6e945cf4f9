package manifest

import (
	"testing"

	"maintd/host/internal/base/fuzztest"
)

// readEveryWay takes a file for each kind of manifest. What reads must write, or
// be refused.
func readEveryWay(t *testing.T, data []byte) {
	fuzztest.Bounded(t, len(data), func() {
		if list, err := ReadList(data); err == nil {
			if again, err := EncodeList(list, "null"); err == nil && len(must(ReadList(again))) != len(list) {
				t.Error("a list's copy has another length")
			}
		}
	})
	fuzztest.Bounded(t, len(data), func() {
		if index, err := ReadIndexToRewrite(data); err == nil {
			if again, err := EncodeIndex(index, "null"); err == nil && len(must(ReadIndex(again))) != len(index) {
				t.Error("an index's copy has another length")
			}
		}
	})
	fuzztest.Bounded(t, len(data), func() {
		if entries, err := decode(data, Meta{Size: int64(len(data)), Added: 1}); err == nil {
			again, meta, err := Encode("again", entries, partitionTypes, "null")
			if err == nil && must(decode(again, meta))[0].Identity() != entries[0].Identity() {
				t.Error("an entry's copy is of another file")
			}
		}
	})
}

// sampleFiles returns a manifest, a list and an index, of one record each.
func sampleFiles(codec Codec) [][]byte {
	data, meta, err := Encode("manifest-0", []Entry{entryIn(int64(1), Add, 0)}, partitionTypes, codec)
	index := IndexEntry{Partition: []byte{1}, Type: DeletionVectorIndex, Name: "a", Vectors: []*DeletionVector{{"d", 1, 22, new(int64(1))}}}
	return [][]byte{must(data, err), must(EncodeList([]Meta{meta}, codec)), must(EncodeIndex([]IndexEntry{index}, codec))}
}

func FuzzFiles(f *testing.F) {
	for _, codec := range []Codec{"null", "snappy", "deflate", "zstd"} {
		for _, data := range sampleFiles(codec) {
			f.Add(data)
		}
	}
	f.Fuzz(readEveryWay)
}

func FuzzSchemasWithTheirRecords(f *testing.F) {
	for _, data := range sampleFiles("null") {
		newer := rewritten(data, withFieldBefore("_VERSION", futureField), func(record map[string]any) { record["_FUTURE"] = []any{int64(7)} })
		for _, file := range [][]byte{data, newer} {
			_, avroSchema := asMaps(file)
			f.Add(avroSchema, int64(1), fuzztest.AvroBlock(file))
		}
	}
	oneField := func(typ string) string {
		return `{"type": "record", "name": "r", "fields": [{"name": "_NEW", "type": ` + typ + `}]}`
	}
	f.Add(oneField(`"r"`), int64(1), []byte{0})
	f.Add(oneField(`{"type": "array", "items": "null"}`), int64(1), []byte("\xfe\xff\xff\xff\x07\x00"))
	f.Add(oneField(`{"type": "fixed", "name": "x", "size": 2000000000}`), int64(1), []byte{0})
	f.Fuzz(func(t *testing.T, avroSchema string, records int64, block []byte) {
		readEveryWay(t, fuzztest.AvroFile(avroSchema, "null", records, block))
	})
}
