package iceberg

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// plainTable is the table without the faults.
func (f *fixture) plainTable() *Table {
	return must(Format.OpenFolder(f.Context(), table.CatalogSettings{Store: f.plain}, f.dir)).(*Table)
}

func (f *fixture) plainScan(options table.ScanOptions) *scan.Scan {
	return must(f.plainTable().scanner.Read(f.Context(), options))
}

// deleteFirstRow commits a position delete file or, from version 3, a deletion vector.
// Unless it is scoped to its data file, a position delete file covers the whole partition.
func (f *fixture) deleteFirstRow(s *scan.Scan, file *table.File, scoped bool) {
	location := filepath.Join(filepath.Dir(file.Location), uuid.NewString()+"-deletes.")
	entry := manifest.DataFile{Content: manifest.PositionDeletes, Partition: file.Partition, Rows: 1}
	if scoped {
		entry.Referenced = file.Location
	}
	if s.Metadata.FormatVersion > 2 {
		vectors := []meta.DeletionVector{{DataFile: file.Location, Positions: roaring64.BitmapOf(0)}}
		data := must(meta.EncodeVectors(vectors))
		entry.Location, entry.Size = location+"puffin", int64(len(data))
		entry.Vector = manifest.Blob{Offset: vectors[0].Offset, Size: vectors[0].Size}
		f.check(f.plain.Write(f.Context(), entry.Location, data))
	} else {
		entry.Location = location + "parquet"
		task := rewrite.Task{
			Schema: schema.Schema{
				{ID: manifest.FilePathColumn, Name: "file_path", Required: true, Type: schema.Type{Kind: schema.String}},
				{ID: manifest.PositionColumn, Name: "pos", Required: true, Type: schema.Type{Kind: schema.Int64}},
			},
			Dialect: rewrite.Dialect{RootName: "table"}, Writer: rewrite.WriterSettings{Codec: "zstd"},
			Locate: func(int) string { return entry.Location },
		}
		entry.Size = must(rewrite.WriteRows(f.Context(), f.plain, task, [][]schema.Value{{file.Location, int64(0)}}))[0].Size
	}
	op := &commit.Append{Files: []manifest.DataFile{entry}}
	must(f.plainTable().committer.Commit(f.Context(), s.Reader, s.Metadata, s.Branch, op))
}

// deleteID deletes, by position, a row of partition a that has a file to itself.
func (f *fixture) deleteID(id int64) {
	s := f.plainScan(scanAll)
	files := s.Units()[0].Files
	at := slices.IndexFunc(files, func(file *table.File) bool { return file.Stats[1].Lower == id })
	f.deleteFirstRow(s, files[at], true)
}

// expectIDs checks the live rows of partition a.
func (f *fixture) expectIDs(want ...int64) {
	f.Helper()
	s := f.plainScan(table.ScanOptions{})
	reader := must(f.plainTable().NewCompaction(f.Context(), s))
	engine := rewrite.Engine{Store: f.plain, Budget: budget.New(256 << 20)}
	var got []int64
	for _, task := range must(reader.ReadTasks(f.Context(), &s.Units()[0], s.Layout.Schema.Fields[:1])) {
		f.check(engine.Read(f.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
			return func(batch *column.Batch) error {
				for row := range batch.Rows {
					got = append(got, column.Int(batch.Columns[0].Scalar(row)))
				}
				return nil
			}, nil
		}))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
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
		theirs := f.plainScan(table.ScanOptions{}).Deletes.All[0].Location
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
