package iceberg

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
	"maintd/host/internal/table/tabletest"
)

// deleteKeys commits an equality delete file in partition a.
func (f *fixture) deleteKeys(ids ...int64) {
	s := f.plainScan(table.ScanOptions{})
	entry := manifest.DataFile{
		Content: manifest.EqualityDeletes, Partition: s.Units()[0].Partition, Rows: int64(len(ids)), EqualityIDs: []int{1},
		Location: filepath.Join(f.dir, "data", uuid.NewString()+"-keys.parquet"),
	}
	task := rewrite.Task{
		Schema: s.Layout.Schema.Fields[:1], Dialect: rewrite.Dialect{RootName: "table"}, Writer: rewrite.WriterSettings{Codec: "zstd"},
		Locate: func(int) string { return entry.Location },
	}
	var rows [][]schema.Value
	for _, id := range ids {
		rows = append(rows, []schema.Value{id})
	}
	entry.Size = must(rewrite.WriteRows(f.Context(), f.plain, task, rows))[0].Size
	must(f.plainTable().committer.Commit(f.Context(), s.Reader, s.Metadata, s.Branch, &commit.Append{Files: []manifest.DataFile{entry}}))
}

// settleEach compacts the deletes of each file of partition a as a group of its own, oldest first.
func (f *fixture) settleEach() prepared {
	s := f.scan()
	p, unit := prepared{Compaction: must(f.table().NewCompaction(f.Context(), s))}, &s.Units()[0]
	engine := rewrite.Engine{Store: f.plain, Budget: budget.New(256 << 20)}
	for _, file := range slices.SortedFunc(slices.Values(unit.Files), func(a, b *table.File) int { return int(a.MinSequence - b.MinSequence) }) {
		group := table.Group{Unit: unit, Files: []*table.File{file}, DeletesOnly: true}
		outputs := must(engine.Run(f.Context(), must(p.EngineTask(f.Context(), group)), nil))
		p.rewritten = append(p.rewritten, table.Rewritten{Group: group, Outputs: outputs})
	}
	return p
}

func (p prepared) only(from, to int) prepared { return prepared{p.Compaction, p.rewritten[from:to]} }

func (f *fixture) expectDeletes(equality, position int) {
	f.Helper()
	counts := map[bool]int{}
	for _, d := range f.plainScan(table.ScanOptions{}).Deletes.All {
		_, err := os.Stat(d.Location)
		f.check(err)
		counts[d.IsEquality]++
	}
	if counts[true] != equality || counts[false] != position {
		f.Fatalf("%d equality and %d position delete files are live, want %d and %d", counts[true], counts[false], equality, position)
	}
}

// withKeyDeletes runs a test in both versions on the files {1}, {3}, {5, 6, 7} and {8, 9}, of which 6 and 9 are deleted by key.
func withKeyDeletes(t *testing.T, test func(f *fixture, hasVectors bool)) {
	for _, version := range []string{"2", "3"} {
		t.Run("v"+version, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, map[string]string{"format-version": version})
			f.check(f.appender.Append(f.Context(), [][][]schema.Value{{{int64(5), "a"}, {int64(6), "a"}, {int64(7), "a"}}}))
			f.check(f.appender.Append(f.Context(), [][][]schema.Value{{{int64(8), "a"}, {int64(9), "a"}}}))
			f.deleteKeys(6, 9, 100)
			test(f, version == "3")
		})
	}
}

func TestEqualityDeletesBecomeOneDeleteFileForEachDataFile(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		f.deleteID(5)
		f.deleteID(1)
		p := f.settleEach()
		f.check(f.commit(p))

		f.expectIDs(3, 7, 8)
		f.expectDeletes(0, 3)
		// The delete file of {1} was whole, and has stayed.
		if changes := p.Compaction.(table.DeleteCompactor).DeleteChanges(); changes != (table.DeleteChanges{Added: 2, Removed: 2}) {
			f.Errorf("the commit made the changes %+v", changes)
		}
		if err := f.commit(f.settleEach()); !errors.Is(err, table.ErrNoChange) {
			f.Errorf("a second compaction ended with %v", err)
		}
	})
}

func TestDeletesThatArriveBeforeTheCommitStayInForce(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, hasVectors bool) {
		p := f.settleEach()
		f.deleteKeys(7)
		f.deleteID(5)
		f.faulty.Before(1, storetest.WriteIfAbsent, "", func(storetest.Call) error { f.deleteID(1); return nil })
		f.check(f.commit(p))

		f.expectIDs(3, 8)
		if !hasVectors {
			f.expectDeletes(1, 4)
			return
		}
		f.expectDeletes(1, 3)
		// The writer's two, the united one and that of {8, 9}.
		if stored := f.storedDeletes(); stored != 4 {
			f.Errorf("%d files of vectors are stored, want 4", stored)
		}
	})
}

func TestAFailedCommitKeepsTheTasksOutputsForTheNext(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		p := f.settleEach()
		f.deleteID(5)
		f.faulty.FailAt(1, storetest.Write, "snap-")
		f.refused(f.commit(p), fault.Failed, "snap-")
		f.check(f.commit(p))
		f.expectIDs(1, 3, 7, 8)
	})
}

func TestASharedDeleteGoesWithTheLastGroupThatNeedsIt(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		p := f.settleEach()
		if err := f.commit(p.only(0, 2)); !errors.Is(err, table.ErrNoChange) {
			f.Fatalf("groups without a deleted row ended with %v", err)
		}
		f.check(f.commit(p.only(2, 3)))
		f.expectDeletes(1, 1)
		f.expectIDs(1, 3, 5, 7, 8)

		f.check(f.commit(p.only(3, 4)))
		f.expectDeletes(0, 2)
		f.expectIDs(1, 3, 5, 7, 8)
	})
}

func TestAGroupThatWasRolledBackDoesNotCountForTheNext(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		p, planned := f.settleEach(), f.metadata().Head("main").ID
		f.check(f.commit(p.only(0, 3)))
		f.edit(func(d object) { d["current-snapshot-id"], d["refs"] = planned, nil })

		f.refused(f.commit(p.only(3, 4)), fault.Conflict, "rolled back")
		f.expectIDs(1, 3, 5, 7, 8)
	})
}

func TestAFileThatWasRewrittenMeanwhileIsAConflict(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		p := f.settleEach()
		f.check(f.commit(f.prepare()))
		f.refused(f.commit(p), fault.Conflict, "removed or rewritten")
		f.expectIDs(1, 3, 5, 7, 8)
	})
}

func TestARewriteFromBeforeTheDeleteCarriesItsPositionsOver(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		slow := f.prepare()
		f.deleteKeys(7)
		f.check(f.commit(f.settleEach()))
		f.check(f.commit(slow))
		f.expectIDs(1, 3, 5, 8)
		f.expectDeletes(0, 1)
	})
}

func TestAWorkerCompactsDeletes(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		f.deleteID(5)
		s := f.scan()
		c, unit := must(f.table().NewCompaction(f.Context(), s)), &s.Units()[0]
		done := tabletest.RewriteElsewhere(f.T, f.handle, c, table.Group{Unit: unit, Files: unit.Files, DeletesOnly: true})
		f.check(f.commit(prepared{c, []table.Rewritten{done}}))
		f.expectIDs(1, 3, 7, 8)
		f.expectDeletes(0, 2)
	})
}

func TestFilesAreSelectedOnlyIfTheirSharedDeletesCanGo(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		s := f.scan()
		c, files := must(f.table().NewCompaction(f.Context(), s)).(table.DeleteCompactor), s.Units()[0].Files

		widened := must(c.SelectForDeletes(f.Context(), table.DeleteChoice{Available: files, Chosen: files[:1]}))
		held := must(c.SelectForDeletes(f.Context(), table.DeleteChoice{Available: files[1:], Chosen: files[1:], Withheld: files[:1]}))
		if len(widened.Taken) != 4 || len(widened.Stuck) != 0 || len(held.Taken) != 0 || len(held.Stuck) != 3 {
			f.Errorf("one chosen file gave %v, and one withheld file %v", widened, held)
		}
	})
}

func TestFilesOfASpecThatCannotBeWrittenKeepTheirDeletes(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		f.edit(func(d object) {
			old := d["partition-specs"].([]any)[0].(object)
			old["fields"].([]any)[0].(object)["transform"] = "zebra"
			d["partition-specs"], d["default-spec-id"] = []any{old, object{"spec-id": 1, "fields": []any{}}}, 1
		})
		s := f.scan()
		c, files := must(f.table().NewCompaction(f.Context(), s)).(table.DeleteCompactor), s.Units()[0].Files

		selection := must(c.SelectForDeletes(f.Context(), table.DeleteChoice{Available: files, Chosen: files}))
		if len(selection.Taken) != 0 || len(selection.Stuck) != 4 {
			f.Errorf("the selection is %v", selection)
		}
	})
}

func TestADeadJobsJournalDoesNotCostCommittedDeletes(t *testing.T) {
	withKeyDeletes(t, func(f *fixture, _ bool) {
		p, began := f.settleEach(), time.Now().Add(time.Second)
		f.check(f.commit(p))

		journal := []string{p.rewritten[3].Outputs[0].Location}
		if removed := must(compact.RemoveUncommitted(f.Context(), f.handle, "", began, journal)); removed != 0 {
			f.Errorf("%d committed files were removed", removed)
		}
		f.expectIDs(1, 3, 5, 7, 8)
	})
}
