package iceberg

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
	"maintd/host/internal/table/tabletest"
)

func TestAWorkerNeedsOnlyItsTask(t *testing.T) {
	for name, version := range map[string]string{"position deletes": "2", "deletion vectors": "3"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{"format-version": version})
			f.append("a", "a")
			f.deleteID(3)
			s := f.scan()
			c, unit := must(s.Compaction(f.Context())), &s.Units()[0]
			part := table.Group{Unit: unit, Files: unit.Files, Sizes: rewrite.Sizes{Split: 1 << 20, Max: 2 << 20}}
			done := tabletest.RewriteElsewhere(t, f.handle, c, part)
			f.deleteID(5)
			f.check(f.commit(prepared{c, []table.Rewritten{done}}))
			f.expectIDs(1, 6)
		})
	}
}

func TestATaskCarriesTheEqualityDeletesThatApply(t *testing.T) {
	f := newFixture(t, nil)
	c := must(f.scan().Compaction(f.Context())).(*compaction)
	part := table.Group{Unit: &c.units[0], Files: c.units[0].Files}
	equality := func(location, scope string, sequence int64) *deleteFile {
		return &deleteFile{
			deleteID: deleteID{location: location, sequence: sequence}, rows: 2, size: 300,
			scope: scope, isEquality: true, keys: []keyRange{{id: 1}},
		}
	}
	want := []*deleteFile{equality("global", everywhere, 2), equality("own", manifest.PartitionKey(part.Unit.Partition), 3)}
	c.deletes = newDeleteIndex(append([]*deleteFile{equality("older", everywhere, 1), equality("distant", "\xff", 3)}, want...))

	var task table.Task
	f.check(json.Unmarshal(must(json.Marshal(must(c.Task(part)))), &task))
	rewriter, part, err := must(f.handle.OpenTasks(f.Context(), "", c.snapshot.ID))(f.Context(), task)
	f.check(err)
	got := rewriter.(*compaction).deletes.applyingTo(part.Files).list
	slices.SortFunc(got, func(a, b *deleteFile) int { return cmp.Compare(a.location, b.location) })
	if len(got) != len(want) {
		t.Fatalf("the worker would apply %d deletes, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("the worker would apply %+v, want %+v", got[i], want[i])
		}
	}
}
