package iceberg

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// deleteRow is the operation that deletes a file's first row.
type deleteRow struct {
	appendFiles
	output *output
	file   *table.File
}

func (op *deleteRow) apply(ctx context.Context, a *attempt) ([]*manifest.File, error) {
	rows := &carried{output: manifest.DataFile{Location: op.file.Location, Partition: op.file.Partition}, positions: roaring64.BitmapOf(0)}
	if err := op.output.writeDeletes(ctx, a, []*carried{rows}); err != nil {
		return nil, err
	}
	op.files, a.uses = []manifest.DataFile{*rows.stored}, []string{rows.stored.Location}
	return op.appendFiles.apply(ctx, a)
}

func (f *fixture) plainScan(options table.ScanOptions) *scan {
	h := must(Format.OpenFolder(f.Context(), table.CatalogSettings{Store: f.plain}, f.dir))
	return must(h.Scan(f.Context(), options)).(*scan)
}

// deleteID deletes, by position, a row of partition a that has a file to itself.
func (f *fixture) deleteID(id int64) {
	s := f.plainScan(scanAll)
	files := s.units[0].Files
	at := slices.IndexFunc(files, func(file *table.File) bool { return file.Stats[1].Lower == id })
	must(s.table.commit(f.Context(), s.reader, s.metadata, s.branch, &deleteRow{output: must(newOutput(s.metadata, s.layout)), file: files[at]}))
}

// expectIDs checks the live rows of partition a.
func (f *fixture) expectIDs(want ...int64) {
	f.Helper()
	s := f.plainScan(table.ScanOptions{})
	reader := must(s.Compaction(f.Context()))
	engine := rewrite.Engine{Store: f.plain, Budget: budget.New(256 << 20)}
	var got []int64
	for _, task := range must(reader.ReadTasks(f.Context(), &s.units[0], s.layout.Schema.Fields[:1])) {
		f.check(engine.Read(f.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
			return func(batch *column.Batch) error {
				for row := range batch.Rows {
					got = append(got, column.Int(batch.Columns[0].Scalar(row)))
				}
				return nil
			}, nil
		}))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Fatalf("the ids are %v, want %v", got, want)
	}
}

func (f *fixture) storedDeletes() (n int) {
	for _, pattern := range []string{"data/*-deletes.*", "data/*/*-deletes.*"} {
		n += len(must(fs.Glob(os.DirFS(f.dir), pattern)))
	}
	return n
}

// withDeletes runs a test in both versions on the ids 1, 3, 5 and 6, which are
// rewritten and ready to commit.
func withDeletes(t *testing.T, test func(*fixture, prepared)) {
	for _, version := range []string{"2", "3"} {
		t.Run("v"+version, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, map[string]string{"format-version": version})
			f.append("a", "a")
			test(f, f.prepare())
		})
	}
}

func TestEachAttemptReadsOnlyTheDeletesThatAreNew(t *testing.T) {
	withDeletes(t, func(f *fixture, p prepared) {
		f.deleteID(1)
		f.faulty.Before(1, storetest.WriteIfAbsent, "", func(storetest.Call) error { f.deleteID(5); return nil })
		f.faulty.Before(2, storetest.WriteIfAbsent, "", func(storetest.Call) error { f.append("a"); return nil })
		theirs := f.plainScan(table.ScanOptions{}).deletes.all[0].location
		f.check(f.commit(p))

		f.expectIDs(3, 6, 7)
		reads := slices.DeleteFunc(f.faulty.Calls(), func(c storetest.Call) bool { return c.Location != theirs })
		writes := slices.DeleteFunc(f.faulty.Calls(), func(c storetest.Call) bool {
			return c.Op != storetest.Write && c.Op != storetest.Create || !strings.Contains(c.Location, "-deletes.")
		})
		if live := f.scan().Info().DeleteFiles; len(reads) != 1 || len(writes) != 2 || live != 1 || f.storedDeletes() != 3 {
			f.Errorf("%d reads and %d writes left %d live deletes of %d; want 1, 2, 1 and 3", len(reads), len(writes), live, f.storedDeletes())
		}
	})
}

func TestADeleteThatIsRolledBackBetweenAttemptsIsNotCarried(t *testing.T) {
	withDeletes(t, func(f *fixture, p prepared) {
		planned := f.metadata().Head("main").ID
		f.deleteID(1)
		f.faulty.Before(1, storetest.WriteIfAbsent, "", func(storetest.Call) error {
			f.append("b")
			f.edit(func(d object) { d["current-snapshot-id"], d["refs"] = planned, nil })
			f.deleteID(3)
			return nil
		})
		f.check(f.commit(p))
		f.expectIDs(1, 5, 6)
	})
}

func TestCarriedDeletesStayWhenTheOutcomeIsUnknown(t *testing.T) {
	withDeletes(t, func(f *fixture, p prepared) {
		f.deleteID(1)
		f.faulty.LoseReplyAt(1, storetest.WriteIfAbsent, "")
		f.faulty.FailAt(storetest.Every, storetest.Read, "v6.metadata.json")
		f.refused(f.commit(p), fault.Unknown, "may or may not")
		f.expectIDs(3, 5, 6)
	})
}

func TestAFailureWhileCarryingLeavesNothing(t *testing.T) {
	withDeletes(t, func(f *fixture, p prepared) {
		f.deleteID(1)
		before := f.metadataFiles()
		for _, failing := range []string{"-deletes.", "snap-"} {
			op := map[string]storetest.Op{"-deletes.": storetest.Any, "snap-": storetest.Write}[failing]
			f.faulty.FailAt(1, op, failing)
			f.refused(f.commit(p), fault.Failed, failing)
			f.faulty.Heal()
			if f.storedDeletes() != 1 || !slices.Equal(before, f.metadataFiles()) {
				f.Fatalf("a failure at %s left %d delete files and %v", failing, f.storedDeletes(), f.metadataFiles())
			}
		}
		f.check(f.commit(p))
		f.expectIDs(3, 5, 6)
	})
}

func TestOnlyTheOutputsOfOneSortAreRecognisedAsSorted(t *testing.T) {
	f := newFixture(t, map[string]string{"write.object-storage.enabled": "true", "write.object-storage.partitioned-paths": "false"})
	s := f.scan().(*scan)
	judge := must(s.Compaction(t.Context())).(*compaction)
	byID, reversed := &table.SortOrder{Fields: []table.SortField{{FieldID: 1}}}, &table.SortOrder{Fields: []table.SortField{{FieldID: 1, Descending: true}}}
	task := func(order *table.SortOrder) func() *table.File {
		locate := newFileNames(s.metadata, order).in(&table.Partition{Spec: &s.layout.Spec.Spec, Values: []schema.Value{"a"}})
		return func() *table.File { return &table.File{Location: locate(0)} }
	}
	sorted := task(byID)
	if !judge.isSorted(table.Group{Sort: byID, Files: []*table.File{sorted(), sorted()}}) {
		t.Error("one sort's outputs are not recognised")
	}
	for name, files := range map[string][]*table.File{
		"two sorts": {sorted(), task(byID)()}, "another order": {task(reversed)()}, "no order": {task(nil)()}, "another writer": {{Location: "a.parquet"}},
	} {
		if judge.isSorted(table.Group{Sort: byID, Files: files}) {
			t.Errorf("the files of %s pass for sorted", name)
		}
	}
}
