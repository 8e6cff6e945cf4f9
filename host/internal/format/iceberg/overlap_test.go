package iceberg

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// rivalRewrite replaces one data file as Java does: it keeps the planned sequence number, and looks for no new deletes.
type rivalRewrite struct {
	f        *fixture
	input    *table.File
	sequence int64
	changes  commit.Summary
}

// beginRival plans the rewrite of the file that starts with an id. The file must have no deleted rows.
func (f *fixture) beginRival(id int64) *rivalRewrite {
	s := f.plainScan(scanAll)
	files := s.Units()[0].Files
	input := files[slices.IndexFunc(files, func(file *table.File) bool { return file.Stats[1].Lower == id })]
	return &rivalRewrite{f: f, input: input, sequence: s.Snapshot.SequenceNumber}
}

func (r *rivalRewrite) Summary() commit.Summary { return r.changes }

func (r *rivalRewrite) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	in, entries := r.input, commit.EntrySet{}
	for _, file := range r.f.plainScan(table.ScanOptions{}).Units()[0].Files {
		if file.Location == in.Location {
			entries.Add(scan.EntryOf(file).EntryPosition)
		}
	}
	out := manifest.DataFile{Location: in.Location + ".parquet", Partition: in.Partition, Rows: in.Rows, Size: in.Size}
	r.f.check(r.f.plain.CopyIfAbsent(ctx, in.Location, out.Location))
	r.changes = commit.Summary{Operation: "replace"}
	r.changes.RemoveFile(in.Partition, in.Rows, in.Size)
	r.changes.AddFile(out.Partition, out.Rows, out.Size)
	remaining, err := new(commit.EntryRemover).Apply(ctx, a, entries)
	return append(must(a.AddFiles(ctx, []manifest.DataFile{out}, r.sequence)), remaining...), err
}

func (r *rivalRewrite) commit() {
	s := r.f.plainScan(table.ScanOptions{})
	must(r.f.plainTable().committer.Commit(r.f.Context(), s.Reader, s.Metadata, s.Branch, r))
	r.f.editSummary(func(summary object) { summary["engine-name"] = "spark" })
}

// editSummary changes that of the newest snapshot.
func (f *fixture) editSummary(change func(summary object)) {
	f.edit(func(d object) {
		snapshots := d["snapshots"].([]any)
		change(snapshots[len(snapshots)-1].(object)["summary"].(object))
	})
}

func (f *fixture) repairer() table.OverlapRepairer {
	return must(f.table().Scan(f.Context(), table.ScanOptions{})).(table.OverlapRepairer)
}

func (f *fixture) repair() (*table.Repair, error) {
	return f.repairer().RepairOverlap(f.Context(), table.Origin{})
}

func (f *fixture) expectOverlap(want bool) {
	f.Helper()
	if got := must(f.table().Tally(f.Context(), "", nil)).Overlap; (got != "") != want {
		f.Fatalf("the overlap is %q, want one: %t", got, want)
	}
}

func (f *fixture) storedCopies() int {
	return len(must(fs.Glob(os.DirFS(f.dir), "data/*-restored-*.parquet")))
}

// withMissedDeletes runs a test on the files {1} and {3}. Both rows were deleted by key, and the deletes were
// compacted, after another engine had begun to rewrite each file.
func withMissedDeletes(t *testing.T, test func(f *fixture, first, second *rivalRewrite)) {
	for _, version := range []string{"2", "3"} {
		t.Run("v"+version, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, map[string]string{"format-version": version})
			first, second := f.beginRival(1), f.beginRival(3)
			f.deleteKeys(1, 3)
			f.check(f.commit(f.settleEach()))
			test(f, first, second)
		})
	}
}

func TestNoCompactionCommitsBeforeTheRepair(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, rival, _ *rivalRewrite) {
		rival.commit()
		f.expectIDs(1)
		early := f.prepare()
		if err := f.commit(early); !errors.Is(err, table.ErrOvertaken) || fault.ClassOf(err) != fault.Conflict {
			f.Fatalf("a rewrite before the repair ended with %v", err)
		}
		must(f.repair())
		f.refused(f.commit(early), fault.Conflict, "arrived meanwhile")
		f.expectIDs()
	})
}

func TestOfTwoRepairsAtOnceOneCommits(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, first, second *rivalRewrite) {
		first.commit()
		second.commit()
		f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error {
			other := must(f.plainTable().Scan(f.Context(), table.ScanOptions{})).(table.OverlapRepairer)
			_, err := other.RepairOverlap(f.Context(), table.Origin{})
			return err
		})
		if repair := must(f.repair()); repair != nil || f.storedCopies() != 1 {
			f.Errorf("the loser reports %+v, and %d copies are stored", repair, f.storedCopies())
		}
		f.expectIDs()
		f.expectOverlap(false)
	})
}

func TestARewriteThatGoesOnAfterARepair(t *testing.T) {
	t.Run("beside the restored deletes", func(t *testing.T) {
		withMissedDeletes(t, func(f *fixture, first, second *rivalRewrite) {
			first.commit()
			must(f.repair())
			second.commit()
			f.expectOverlap(false)
			f.expectIDs()
		})
	})
	t.Run("after they were compacted again", func(t *testing.T) {
		withMissedDeletes(t, func(f *fixture, first, second *rivalRewrite) {
			first.commit()
			must(f.repair())
			f.check(f.commit(f.settleEach()))
			second.commit()
			f.expectOverlap(true)
			if repair := must(f.repair()); repair.DeleteFiles != 1 {
				f.Errorf("%d delete files were restored, want 1", repair.DeleteFiles)
			}
			f.expectIDs()
		})
	})
}

func TestARepairSurvivesEachFailure(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, rival, _ *rivalRewrite) {
		rival.commit()
		for n := 1; ; n++ {
			repairer := f.repairer()
			f.faulty.FailAt(n, storetest.Any, "")
			_, err := repairer.RepairOverlap(f.Context(), table.Origin{})
			f.faulty.Heal()
			if err == nil {
				break
			}
			f.expectOverlap(true)
			if f.storedCopies() != 0 {
				f.Fatalf("a failure of call %d has left a copy: %v", n, err)
			}
		}
		f.expectIDs()
		f.expectOverlap(false)
	})
}

func TestARepairWhoseDeletesAreGoneSaysSoOnce(t *testing.T) {
	withMissedDeletes(t, func(f *fixture, rival, _ *rivalRewrite) {
		rival.commit()
		f.check(os.Remove(f.dir + "/" + must(fs.Glob(os.DirFS(f.dir), "data/*-keys.parquet"))[0]))
		repair := must(f.repair())
		if repair.DeleteFiles != 0 || len(repair.Warnings) != 2 || !strings.Contains(repair.Warnings[1], "no longer has 1 equality") {
			f.Errorf("the repair reports %+v", repair)
		}
		f.expectOverlap(false)
	})
}

func TestOnlyARewriteAfterADropCostsARequest(t *testing.T) {
	f := newFixture(t, nil)
	requests := func() int {
		repairer := f.repairer()
		before := len(f.faulty.Calls())
		if overlap := must(repairer.Overlap(t.Context())); overlap != "" {
			t.Fatal(overlap)
		}
		return len(f.faulty.Calls()) - before
	}
	f.append("a")
	f.beginRival(5).commit()
	f.deleteKeys(1)
	f.check(f.commit(f.settleEach()))
	if n := requests(); n != 0 {
		t.Errorf("%d requests for a rewrite before the drop", n)
	}
	f.beginRival(3).commit()
	if first, second := requests(), requests(); first == 0 || second != 0 {
		t.Errorf("%d and then %d requests for a harmless rewrite, want some and then none", first, second)
	}
	f.check(f.commit(f.prepare()))
	if current := f.metadata(); len(current.UncheckedRewrites(current.Head("main"))) != 0 {
		t.Error("a compaction has not vouched for the harmless rewrite")
	}
}

func TestARivalIsARecentRewriteBesideUpserts(t *testing.T) {
	f := newFixture(t, nil)
	f.beginRival(1).commit()
	f.deleteKeys(100)
	f.check(f.commit(f.settleEach()))
	anHourAgo := time.Now().Add(-time.Hour)
	if rival := f.repairer().RivalRewrite(anHourAgo); rival != nil {
		t.Errorf("snapshot %d counts, which is maintd's or older than all equality deletes", rival.ID)
	}
	f.beginRival(3).commit()
	if f.repairer().RivalRewrite(anHourAgo) == nil {
		t.Error("a rewrite does not count while maintd has just dropped all equality deletes")
	}
	if f.repairer().RivalRewrite(time.Now().Add(time.Hour)) != nil {
		t.Error("a rewrite before the window counts")
	}
}

func TestWideningTakesAllFilesThatSharePositionDeletes(t *testing.T) {
	f := newFixture(t, nil)
	s := f.scan()
	f.deleteFirstRow(s, s.Units()[0].Files[0], false)
	f.append("a")
	s = f.scan()
	// By its bounds, it matches the files {3} and {5}. The position deletes cover {1} and {3}.
	keys := manifest.DataFile{
		Content: manifest.EqualityDeletes, Location: f.dir + "/data/keys.parquet", Partition: s.Units()[0].Partition,
		Rows: 2, Size: 1, EqualityIDs: []int{1}, Metrics: manifest.Metrics{
			Nulls: map[int]int64{1: 0},
			Lower: map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, 3)},
			Upper: map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, 5)},
		},
	}
	must(f.table().committer.Commit(t.Context(), s.Reader, s.Metadata, s.Branch, &commit.Append{Files: []manifest.DataFile{keys}}))

	for _, version := range []struct{ number, taken int }{{2, 2}, {3, 3}} {
		f.edit(func(d object) { d["format-version"], d["next-row-id"] = version.number, 0 })
		s = f.plainScan(scanAll)
		files := s.Units()[0].Files
		newest := slices.DeleteFunc(slices.Clone(files), func(file *table.File) bool { return file.Stats[1].Lower != int64(5) })
		c := must(f.plainTable().NewCompaction(t.Context(), s)).(table.DeleteCompactor)
		selection := must(c.SelectForDeletes(t.Context(), table.DeleteChoice{Available: files, Chosen: newest}))
		if len(selection.Taken) != version.taken {
			t.Errorf("version %d takes %d files, want %d", version.number, len(selection.Taken), version.taken)
		}
	}
}
