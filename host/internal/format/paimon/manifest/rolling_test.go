package manifest

import (
	"reflect"
	"testing"
)

func TestARollingWriterCarriesUnknownFieldsThatOnlyLaterEntriesHave(t *testing.T) {
	data, meta := encode(t, entryIn(nil, Add, 0))
	newer := rewritten(data, withFieldBefore("_LEVEL", futureField), func(r map[string]any) { r["_FILE"].(map[string]any)["_FUTURE"] = []int64{7} })
	meta.Size = int64(len(newer))
	entries := append(must(decode(encode(t, entryIn(nil, Add, 1)))), must(decode(newer, meta))...)
	_, want := encode(t, entries...)

	var saved []map[string]any
	w := NewRollingWriter(partitionTypes, "zstd", 1<<20)
	w.Save = func(data []byte, got Meta) error {
		got.Name = want.Name
		got.Size = want.Size
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the summary is %+v, want %+v", got, want)
		}
		saved, _ = asMaps(data)
		return nil
	}
	for i := range entries {
		w.Expect(&entries[i])
	}
	for i := range entries {
		must(0, w.Append(&entries[i]))
	}
	must(0, w.Flush())
	if old, future := saved[0]["_FILE"].(map[string]any), saved[1]["_FILE"].(map[string]any); old["_FUTURE"] != nil || !reflect.DeepEqual(future["_FUTURE"], []any{int64(7)}) {
		t.Errorf("the records are %v and %v", old, future)
	}
}
