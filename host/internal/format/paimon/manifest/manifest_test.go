package manifest

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
)

var partitionTypes = []schema.Type{{Kind: schema.Int32}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func entryIn(partition schema.Value, kind, bucket int32) Entry {
	return Entry{
		Kind: kind, Partition: must(binaryrow.Encode(partitionTypes, []schema.Value{partition})), Bucket: bucket, TotalBuckets: 4,
		File: DataFile{Name: "data.parquet", Rows: 1, KeyStats: EmptyStats(), ValueStats: EmptyStats(), SchemaID: int64(bucket)},
	}
}

func encode(t *testing.T, entries ...Entry) ([]byte, Meta) {
	t.Helper()
	data, meta, err := Encode("manifest-0", entries, partitionTypes, "zstd")
	if err != nil {
		t.Fatal(err)
	}
	return data, meta
}

func decode(data []byte, meta Meta) (entries []Entry, err error) {
	err = ReadEntries(data, meta, func(entry *Entry) error {
		entries = append(entries, *entry)
		return nil
	})
	return entries, err
}

func asMaps(data []byte) (records []map[string]any, avroSchema string) {
	reader := must(ocf.NewReader(bytes.NewReader(data)))
	defer reader.Close()
	for {
		var record map[string]any
		if reader.Decode(&record) != nil {
			return records, reader.Schema().String()
		}
		records = append(records, record)
	}
}

// rewritten returns a one-record file as another release would have written it.
func rewritten(data []byte, editSchema func(string) string, edit func(map[string]any)) []byte {
	records, avroSchema := asMaps(data)
	edit(records[0])
	var file bytes.Buffer
	writer := must(ocf.NewWriter(&file, avro.MustParse(editSchema(avroSchema))))
	must(0, writer.Encode(records[0]))
	must(0, writer.Close())
	return file.Bytes()
}

func withFieldBefore(name, field string) func(string) string {
	return func(s string) string { return strings.Replace(s, `{"name":"`+name+`"`, field+`,{"name":"`+name+`"`, 1) }
}

const futureField = `{"name":"_FUTURE","type":["null",{"type":"array","items":"long"}],"default":null}`

func TestASummaryCoversAddsAndDeletesAlike(t *testing.T) {
	_, meta := encode(t, entryIn(int64(-5), Delete, 3), entryIn(nil, Add, 1), entryIn(int64(9), Add, 2))
	lower, upper := must(binaryrow.Decode(meta.PartitionStats.Min, partitionTypes)), must(binaryrow.Decode(meta.PartitionStats.Max, partitionTypes))
	got := []any{meta.Added, meta.Deleted, meta.SchemaID, lower[0], upper[0], *(*meta.PartitionStats.NullCounts)[0], *meta.MinBucket, *meta.MaxBucket, *meta.TotalBuckets}
	want := []any{int64(2), int64(1), int64(3), int64(-5), int64(9), int64(1), int32(1), int32(3), int32(4)}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNullAndEmptyStayApart(t *testing.T) {
	empty := entryIn(nil, Add, 0)
	empty.File.ValueStatsColumns, empty.File.EmbeddedIndex = &[]string{}, &[]byte{}
	entries := must(decode(encode(t, must(decode(encode(t, empty, entryIn(nil, Add, 0))))...)))
	if entries[0].File.ValueStatsColumns == nil || entries[1].File.ValueStatsColumns != nil {
		t.Errorf("the statistics columns are %v and %v", entries[0].File.ValueStatsColumns, entries[1].File.ValueStatsColumns)
	}
	if entries[0].Identity() != empty.Identity() || entries[0].Identity() == entries[1].Identity() {
		t.Error("an empty index and none were confused")
	}
}

func TestEachOfSevenPartsChangesTheIdentity(t *testing.T) {
	seen := map[Identity]bool{}
	for i, edit := range []func(*Entry){
		func(*Entry) {},
		func(e *Entry) { e.Partition = binaryrow.Empty() },
		func(e *Entry) { e.Bucket++ },
		func(e *Entry) { e.File.Level++ },
		func(e *Entry) { e.File.Name = "x" },
		func(e *Entry) { e.File.ExtraFiles = []string{"x"} },
		func(e *Entry) { e.File.EmbeddedIndex = new([]byte("x")) },
		func(e *Entry) { e.File.ExternalPath = new("x") },
	} {
		entry := entryIn(nil, Add, 0)
		edit(&entry)
		if seen[entry.Identity()] {
			t.Errorf("edit %d made no new identity", i)
		}
		seen[entry.Identity()] = true
	}
}

func TestUnknownFileFieldsAreCarriedOver(t *testing.T) {
	data, meta := encode(t, entryIn(nil, Add, 0))
	newer := rewritten(data, withFieldBefore("_LEVEL", futureField), func(r map[string]any) { r["_FILE"].(map[string]any)["_FUTURE"] = []int64{7} })
	meta.Size = int64(len(newer))

	carried, _ := encode(t, must(decode(newer, meta))[0], entryIn(nil, Add, 1))

	records, _ := asMaps(carried)
	if old, fresh := records[0]["_FILE"].(map[string]any), records[1]["_FILE"].(map[string]any); !reflect.DeepEqual(old["_FUTURE"], []any{int64(7)}) || fresh["_FUTURE"] != nil {
		t.Errorf("the records are %v and %v", old, fresh)
	}
}

func TestUnknownListFieldsAreCarriedOverOrRefused(t *testing.T) {
	_, meta := encode(t, entryIn(nil, Add, 0))
	list := must(EncodeList([]Meta{meta}, "null"))
	newer := rewritten(list, withFieldBefore("_SCHEMA_ID", futureField), func(r map[string]any) { r["_FUTURE"] = []int64{7} })
	records, _ := asMaps(must(EncodeList(append([]Meta{meta}, must(ReadList(newer))...), "deflate")))
	if records[0]["_FUTURE"] != nil || !reflect.DeepEqual(records[1]["_FUTURE"], []any{int64(7)}) {
		t.Errorf("the records are %v", records)
	}

	required := rewritten(list, withFieldBefore("_SCHEMA_ID", `{"name":"_FUTURE","type":"int"}`), func(r map[string]any) { r["_FUTURE"] = 7 })
	if _, err := EncodeList(append(must(ReadList(required)), meta), "null"); fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("a value was invented for a required field: %v", err)
	}
}

func TestARootThatIsAUnionIsRead(t *testing.T) {
	data, meta := encode(t, entryIn(nil, Add, 2))
	older := rewritten(data, func(s string) string { return `["null",` + s + `]` }, func(map[string]any) {})
	meta.Size = int64(len(older))
	if entries, err := decode(older, meta); err != nil || entries[0].Bucket != 2 {
		t.Errorf("got %v, %v", entries, err)
	}
}

func TestDamagedAndNewerManifestsAreErrors(t *testing.T) {
	data, meta := encode(t, entryIn(nil, Add, 0))
	damaged := map[string][]byte{
		"version 3":   rewritten(data, strings.Clone, func(r map[string]any) { r["_VERSION"] = 3 }),
		"kind 2":      rewritten(data, strings.Clone, func(r map[string]any) { r["_KIND"] = 2 }),
		"miscounted":  rewritten(data, strings.Clone, func(r map[string]any) { r["_KIND"] = 1 }),
		"outer field": rewritten(data, withFieldBefore("_BUCKET", futureField), func(map[string]any) {}),
		"misnamed":    bytes.Replace(data, []byte(`"_LEVEL"`), []byte(`"_LEVEM"`), 1),
		"cut":         data[:len(data)-20],
		"ORC":         []byte("ORC"),
	}
	for name, file := range damaged {
		meta.Size = int64(len(file))
		if _, err := decode(file, meta); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
