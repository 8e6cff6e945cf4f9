package scan

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func TestATaskCarriesTheEqualityDeletesThatApply(t *testing.T) {
	spec := &meta.Spec{}
	s := &Scan{Metadata: &meta.Table{}, Snapshot: &meta.Snapshot{}}
	s.Layout = &meta.Layout{Schema: &meta.Schema{}, Spec: spec, Specs: map[int]*meta.Spec{0: spec}}
	worker := *s
	partition := &table.Partition{Spec: &spec.Spec}
	files := []*table.File{{Location: "data", Partition: partition, MinSequence: 1, MaxSequence: 1, Entry: &FileEntry{}}}
	part := table.Group{Unit: &table.Unit{Partition: partition, Files: files}, Files: files}
	equality := func(location, scope string, sequence int64) *DeleteFile {
		return &DeleteFile{
			DeleteID: DeleteID{Location: location, Sequence: sequence}, Rows: 2, Size: 300,
			Scope: scope, IsEquality: true, Keys: []keyRange{{ID: 1}},
		}
	}
	want := []*DeleteFile{equality("global", GlobalScope, 2), equality("own", manifest.PartitionKey(part.Unit.Partition), 3)}
	s.Deletes = NewDeleteIndex(append([]*DeleteFile{equality("older", GlobalScope, 1), equality("distant", "\xff", 3)}, want...))

	sent, err := s.Task(part)
	if err != nil {
		t.Fatal(err)
	}
	var task table.Task
	encoded, err := json.Marshal(sent)
	if err := cmp.Or(err, json.Unmarshal(encoded, &task)); err != nil {
		t.Fatal(err)
	}
	opened, part, err := worker.OpenTask(task)
	if err != nil {
		t.Fatal(err)
	}
	got := opened.Deletes.ApplyingTo(part.Files).List
	slices.SortFunc(got, func(a, b *DeleteFile) int { return cmp.Compare(a.Location, b.Location) })
	if len(got) != len(want) {
		t.Fatalf("the worker would apply %d deletes, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("the worker would apply %+v, want %+v", got[i], want[i])
		}
	}
}
