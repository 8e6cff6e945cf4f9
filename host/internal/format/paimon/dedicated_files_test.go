package paimon

import (
	"fmt"
	"slices"
	"testing"

	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// newBlobFixture has the blob columns a and b, and a range of two rows at each of the row ids 0, 2, 4 and 6.
func newBlobFixture(t *testing.T) *fixture {
	f := newEvolvingFixture(t)
	var fields []map[string]any
	for id, field := range [][2]string{{"id", "BIGINT"}, {"part", "STRING"}, {"a", "BLOB"}, {"b", "BLOB"}} {
		fields = append(fields, map[string]any{"id": id, "name": field[0], "type": field[1]})
	}
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"fields": fields})
	for first := int64(0); first < 8; first += 2 {
		f.writeRange(first, first, first+1)
	}
	return f
}

// blobEntry names a file that does not exist, as nothing may read it.
func (f *fixture) blobEntry(column string, firstRowID, rows int64) manifest.Entry {
	entry := f.rangeEntry(firstRowID, make([]int64, rows)...)
	entry.File.Name, entry.File.WriteColumns = fmt.Sprintf("%s-%d.blob", column, firstRowID), &[]string{column}
	return entry
}

func TestRangesShareAFileOnlyIfTheyHaveTheSameBlobColumns(t *testing.T) {
	f := newBlobFixture(t)
	f.commitEntries(f.blobEntry("a", 0, 1), f.blobEntry("a", 1, 1), f.blobEntry("a", 2, 2), f.blobEntry("b", 4, 2))
	scan := f.scan()
	compaction, files := must(compact.New(t.Context(), scan)), scan.Units()[0].Files
	group := table.Group{Unit: &scan.Units()[0], Files: files, Sizes: roomySizes}
	var got []int
	for _, part := range must(compaction.Prepare(group)).Parts {
		got = append(got, len(part.Files))
	}
	if want := []int{2, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("the parts have %v files, want %v", got, want)
	}
	if _, err := compaction.EngineTask(t.Context(), group); err == nil {
		t.Error("all the ranges made one task")
	}
}

func TestABlobFileThatSpansRangesSparesThem(t *testing.T) {
	f := newBlobFixture(t)
	f.commitEntries(f.blobEntry("a", 3, 2))
	for i, file := range f.scan().Units()[0].Files {
		if want := i == 1 || i == 2; (file.SkipReason != nil) != want {
			t.Errorf("range %d is skipped for %v; want it skipped: %t", i, file.SkipReason, want)
		}
	}
}

func TestOnlyANewBlobFileIsAConflict(t *testing.T) {
	f := newBlobFixture(t)
	f.commitEntries(f.blobEntry("a", 0, 2), f.blobEntry("a", 2, 2))
	p := f.rewriteSpans(roomySizes, [2]int{0, 2}, [2]int{2, 4})
	f.commitEntries(f.blobEntry("a", 4, 2))
	if merged := must(f.compactManifests(false)); merged.SnapshotID == 0 {
		t.Fatal("the manifests were not merged")
	}
	p.wantBlamed("wrote columns", 1)
	must(p.onlyGroup(0).commit())
	if got := len(f.scan().Dedicated); got != 3 {
		t.Errorf("%d blob files are left, want 3", got)
	}
}

func TestAWorkerWritesOnlyTheOrdinaryColumns(t *testing.T) {
	f := newBlobFixture(t)
	f.commitEntries(f.blobEntry("a", 0, 2), f.blobEntry("a", 2, 2))
	must(f.rewriteElsewhere(2, 0).commit())
	entries := f.allEntries()
	if got, want := entries[len(entries)-1].File.WriteColumns, []string{"id", "part"}; got == nil || !slices.Equal(*got, want) {
		t.Errorf("the output has the columns %v, want %v", got, want)
	}
	f.wantVisible(0, 1, 2, 3, 4, 5, 6, 7)
}
