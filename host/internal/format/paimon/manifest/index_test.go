package manifest

import (
	"reflect"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
)

func TestIndexEntriesAreCarriedOverWhole(t *testing.T) {
	entries := []IndexEntry{
		{Version: 1, Partition: []byte{1}, Type: DeletionVectorIndex, Name: "a", Vectors: []*DeletionVector{{"d", 1, 22, new(int64(1))}}},
		{Version: 1, Partition: []byte{1}, Type: DeletionVectorIndex, Name: "b", Vectors: []*DeletionVector{}, ExternalPath: new("s3://x/b")},
		{Version: 1, Partition: []byte{2}, Type: "btree", Name: "c", Global: &GlobalIndex{3, 9, 1, &[]int32{2}, &[]byte{7}, nil}},
	}
	if got := must(ReadIndexToRewrite(must(EncodeIndex(entries, "zstd")))); !reflect.DeepEqual(got, entries) {
		t.Errorf("got %+v, want %+v", got, entries)
	}

	newer := rewritten(must(EncodeIndex(entries[:1], "null")), withFieldBefore("_GLOBAL_INDEX", futureField), func(r map[string]any) { r["_FUTURE"] = []any{int64(5)} })
	records, _ := asMaps(must(EncodeIndex(append(must(ReadIndexToRewrite(newer)), entries[2]), "null")))
	if !reflect.DeepEqual(records[0]["_FUTURE"], []any{int64(5)}) || records[1]["_FUTURE"] != nil {
		t.Errorf("the unknown field became %v and %v", records[0]["_FUTURE"], records[1]["_FUTURE"])
	}
}

func TestUnknownNestedIndexFieldsCanBeReadButNotRewritten(t *testing.T) {
	data := must(EncodeIndex([]IndexEntry{{Name: "a"}}, "null"))
	for _, before := range []string{"_CARDINALITY", "_SOURCE_META"} {
		newer := rewritten(data, withFieldBefore(before, futureField), func(map[string]any) {})
		must(ReadIndex(newer))
		if _, err := ReadIndexToRewrite(newer); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "_FUTURE") {
			t.Errorf("before %s: %v", before, err)
		}
	}
}
