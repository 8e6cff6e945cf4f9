package paimon

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

var roomySizes = rewrite.Sizes{Split: 1 << 20, Max: 1 << 20}

func newEvolvingFixture(t *testing.T) *fixture {
	return newFixture(t, map[string]string{"row-tracking.enabled": "true", "data-evolution.enabled": "true", "deletion-vectors.enabled": "true"})
}

// writeRange commits a file of the id column alone, as the newest of its rows.
func (f *fixture) writeRange(firstRowID int64, ids ...int64) manifest.Entry {
	entry := f.rangeEntry(firstRowID, ids...)
	f.commitEntries(entry)
	return entry
}

func (f *fixture) rangeEntry(firstRowID int64, ids ...int64) manifest.Entry {
	current := *must(f.main().LatestSchema(f.Context()))
	current.Columns = current.Columns[:1]
	var rows [][]schema.Value
	for _, id := range ids {
		rows = append(rows, []schema.Value{id})
	}
	writer, sequence := must(compact.NewDataWriter(f.dir, &current)), int64(1)
	if head := f.head(); head != nil {
		sequence += head.ID
	}
	output := must(rewrite.WriteRows(f.Context(), f.disk, writer.Task("part=a/bucket-0", rewrite.Sizes{}), rows))[0]
	file := must(writer.AppendFile(output, sequence, manifest.SourceAppend))
	file.FirstRowID, file.WriteColumns, file.MaxSequence = &firstRowID, &[]string{"id"}, sequence
	return manifest.Entry{Partition: must(binaryrow.Encode(current.PartitionTypes(), []schema.Value{"a"})), TotalBuckets: -1, File: file}
}

func TestGroupsAreCutToWholeRangesWithoutGaps(t *testing.T) {
	f := newEvolvingFixture(t)
	for _, first := range []int64{0, 0, 1, 2, 2, 4, 5} {
		f.writeRange(first, 7)
	}
	scan := f.scan()
	compaction, files := must(compact.New(t.Context(), scan)), scan.Units()[0].Files
	for _, c := range []struct {
		from, to int
		sizes    rewrite.Sizes
		want     [][]*table.File
	}{
		{0, 7, roomySizes, [][]*table.File{files[:5], files[5:]}},
		{1, 4, roomySizes, [][]*table.File{files[2:3]}},
		{0, 5, rewrite.Sizes{Split: 1, Max: 1}, [][]*table.File{files[:2], files[2:3], files[3:5]}},
		{3, 4, roomySizes, nil},
	} {
		group := table.Group{Unit: &scan.Units()[0], Files: files[c.from:c.to], Sizes: c.sizes}
		var got [][]*table.File
		for _, part := range must(compaction.Prepare(group)).Parts {
			got = append(got, part.Files)
		}
		if !slices.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("files %d to %d became %v, want %v", c.from, c.to, got, c.want)
		}
		if _, err := compaction.EngineTask(t.Context(), group); (err == nil) != (c.from == 0 && c.to == 5) {
			t.Errorf("a task for files %d to %d: %v", c.from, c.to, err)
		}
	}
}

func TestOutputsEndBetweenRangesAndTakeTheirVectorsAlong(t *testing.T) {
	f := newEvolvingFixture(t)
	for first := int64(0); first < 6; first += 2 {
		f.writeRange(first, first, first+1)
	}
	f.writeRange(2, 20, 30)
	f.deleteRows(map[int][]uint64{1: {1}})
	p := f.rewriteSpans(rewrite.Sizes{Split: 1, Max: 1}, [2]int{0, 4})
	f.deleteRows(map[int][]uint64{0: {0}, 3: {0}})
	f.wantVisible(1, 20, 5)
	must(p.commit())
	f.wantIDs(0, 1, 20, 30, 4, 5)
	f.wantVisible(1, 20, 5)
	var got [][4]int64
	for _, file := range f.scan().Units()[0].Files {
		got = append(got, [4]int64{*scan.LiveFileOf(file).FirstRowID, file.MinSequence, file.MaxSequence, file.DeletedRows})
	}
	if want := [][4]int64{{0, 1, 4, 2}, {4, 3, 3, 1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("first row ids, sequence bounds and deleted rows are %v, want %v", got, want)
	}
}

func TestAnUpdateSinceTheScanConflictsUnlessItLinesUpWithAnOutput(t *testing.T) {
	f := newEvolvingFixture(t)
	for _, first := range []int64{0, 0, 1, 2} {
		f.writeRange(first, first)
	}
	p := f.rewriteSpans(roomySizes, [2]int{0, 2}, [2]int{2, 4})
	f.writeRange(0, 10)
	update := f.writeRange(2, 12)
	p.wantBlamed("wrote columns", 1)
	must(p.onlyGroup(0).commit())
	f.wantVisible(10, 1, 12)

	update.Kind = manifest.Delete
	f.commitEntries(update)
	must(p.onlyGroup(1).commit())
	f.wantVisible(10, 1, 2)
}

func TestAFileThatTheOutputWouldHideIsAConflict(t *testing.T) {
	f := newEvolvingFixture(t)
	f.writeRange(0, 1)
	late := f.rangeEntry(0, 3)
	f.writeRange(0, 2)
	p := f.rewriteSpans(roomySizes, [2]int{0, 2})
	f.commitEntries(late)
	p.wantBlamed("wrote columns", 0)
}

func TestAnInputWithOtherRowIDsIsAConflict(t *testing.T) {
	f := newEvolvingFixture(t)
	f.writeRange(0, 1)
	moved := f.writeRange(1, 2)
	p := f.rewriteSpans(roomySizes, [2]int{0, 2})
	os.Remove(f.path("snapshot/snapshot-2"))
	moved.File.FirstRowID = new(int64(9))
	f.commitEntries(moved)
	p.wantBlamed("reassigned", 0)
}

func TestARangeIsWithheldAsAWhole(t *testing.T) {
	for want, edit := range map[string]func(*manifest.DataFile){
		"row_range: files overlap in row ids":   func(file *manifest.DataFile) { *file.FirstRowID++ },
		"row_range: two files of one row range": func(file *manifest.DataFile) { file.MaxSequence = 1 },
		"nested_field: the file holds parts":    func(file *manifest.DataFile) { file.WriteColumns = &[]string{"id.x"} },
		"file_format: only Parquet files":       func(file *manifest.DataFile) { file.Name = "a.lance" },
	} {
		f := newEvolvingFixture(t)
		f.writeRange(0, 1, 2)
		entry := f.rangeEntry(0, 3, 4)
		edit(&entry.File)
		f.commitEntries(entry)
		f.writeRange(3, 5)
		files := f.scan().Units()[0].Files
		if got := files[0].SkipReason; got == nil || !strings.HasPrefix(got.Code+": "+got.Reason, want) || files[1].SkipReason != got || files[2].SkipReason != nil {
			t.Errorf("want %v for two files of three, got %v, %v and %v", want, files[0].SkipReason, files[1].SkipReason, files[2].SkipReason)
		}
	}
}
