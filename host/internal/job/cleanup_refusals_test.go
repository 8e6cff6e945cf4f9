package job_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// refuse fails every call of these kinds on a location that contains a text.
func (f *fixture) refuse(text string, with error, ops ...storetest.Op) {
	for _, op := range ops {
		f.faults.Before(storetest.Every, op, text, func(storetest.Call) error { return with })
	}
}

// fillDisk fails every write until the table's folder holds fewer bytes than it does now.
func (f *fixture) fillDisk() {
	used := func() (bytes int64) {
		for _, path := range f.filesOnDisk() {
			if info, err := os.Stat(path); err == nil {
				bytes += info.Size()
			}
		}
		return bytes
	}
	capacity := used()
	var hasRoom atomic.Bool
	for _, op := range []storetest.Op{storetest.Write, storetest.WriteIfAbsent, storetest.Create, storetest.Move} {
		f.faults.Before(storetest.Every, op, "", func(storetest.Call) error {
			if !hasRoom.Load() && used() >= capacity {
				return store.ErrNoSpace
			}
			hasRoom.Store(true)
			return nil
		})
	}
}

func (f *fixture) expectSkipped(skipped job.Skips, code, path string) {
	f.t.Helper()
	for _, skip := range skipped {
		if skip.Code == code && len(skip.Files) == 1 && store.LocalPath(skip.Files[0]) == path {
			return
		}
	}
	f.t.Fatalf("skipped %+v; want %s alone as %s", skipped, path, code)
}

func TestAFileThatCannotBeRemovedIsNamedAndTheRestGoes(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		err  error
		ops  []storetest.Op
	}{
		"archived": {"archived", store.ErrArchived, []storetest.Op{storetest.Move}},
		"locked":   {"not_removable", store.ErrDenied, []storetest.Op{storetest.Move, storetest.Delete}},
		"denied":   {"not_removable", store.ErrDenied, []storetest.Op{storetest.Any}},
	} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f *fixture) {
				replaced := f.churn()
				stuck := replaced[0]
				f.backdate(stuck)
				f.refuse(filepath.Base(stuck), c.err, c.ops...)

				f.expectSkipped(must(f.expireToOne()).Skipped, c.code, stuck)
				f.expectPresent(true, stuck)
				f.expectPresent(false, replaced[1:]...)

				swept := must(f.sweepOrphans())
				f.expectSkipped(swept.Skipped, c.code, stuck)
				if runs := f.trashRuns(); swept.Changed() || len(runs) != 1 || runs[0].State != "finished" {
					t.Errorf("orphans changed something: %t, and left the runs %+v; want only the finished expiry", swept.Changed(), runs)
				}

				later := f.churn()
				must(f.expireToOne("trash", "false"))
				f.expectPresent(false, later...)
				must(f.sweepOrphans("trash", "false"))
				f.expectPresent(name != "archived", stuck)
				f.expectWhole()
			})
		})
	}
}

func TestAnAccountThatMayDeleteNothingFailsTheRun(t *testing.T) {
	f := newFixture(t, "iceberg")
	replaced := f.churn()
	f.refuse("", store.ErrDenied, storetest.Move, storetest.Delete)
	_, err := f.expireToOne()
	f.failsWith(err, fault.Partial, "check the account's permissions")

	f.faults.Heal()
	must(f.expireToOne())
	f.expectPresent(false, replaced...)
}

func TestALockedFileInTheTrashHoldsUpNoOtherRun(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		id := must(f.expireToOne("trash-grace", "0")).RunID
		locked := must(filepath.Glob(filepath.Join(f.trashDir(), "_"+*id, "0", "*")))[0]
		f.refuse(locked, store.ErrDenied, storetest.Delete)
		f.churn()
		f.expectSkipped(must(f.expireToOne("trash-grace", "0")).Skipped, "not_removable", locked)
		if purged := must(f.sweepOrphans()).Purged; purged.Runs != 1 {
			t.Errorf("purged %d runs; want the second", purged.Runs)
		}
		f.faults.Heal()
		must(f.sweepOrphans())
		f.expectPresent(false, f.trashDir())
	})
}

func TestExpiringWithoutATrashFreesAFullDisk(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		before := f.filesOnDisk()
		f.fillDisk()
		_, err := f.expireToOne()
		f.failsWith(err, fault.Failed, "add --no-trash")
		f.expectPresent(true, before...)

		if expired := must(f.expireToOne("trash", "false")).SnapshotsExpired; expired != 1 {
			t.Errorf("expired %d snapshots; want 1", expired)
		}
		f.expectPresent(false, replaced...)
		f.expectWhole()
		must(cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{}))
	})
}

func TestTheTrashCanBeEmptiedOnAFullDisk(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		must(f.expireToOne())
		replaced := f.churn()
		f.faults.FailAt(2, storetest.Move, ".parquet")
		_, err := f.expireToOne("parallelism", "1")
		f.failsWith(err, fault.Partial, "run it again")
		f.fillDisk()

		before := f.filesOnDisk()
		for _, dryRun := range []bool{true, false} {
			f.expectPresent(true, before...)
			if result := must(cleanup.EmptyTrash(t.Context(), f.run(), job.WithDryRun{DryRun: dryRun})); len(result.Runs) != 2 {
				t.Errorf("dry run %t: emptied %q; want the finished run and the interrupted one", dryRun, result.Runs)
			}
		}
		f.expectPresent(false, append(replaced, f.trashDir())...)
		f.expectWhole()
	})
}

func TestEmptyingTheTrashPutsBackWhatTheTableNeeds(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		live, _ := f.hideFromOrphans()
		must(cleanup.EmptyTrash(t.Context(), f.run(), job.WithDryRun{}))
		f.expectPresent(true, live)
		f.expectPresent(false, f.trashDir())
	})
}

func TestATrashBelowDataIsFoundWithoutBeingNamed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.refuse(f.trashDir(), store.ErrDenied, storetest.Write, storetest.Read, storetest.Delete)
		_, err := f.expireToOne()
		f.failsWith(err, fault.Failed, "--trash-in data")

		id := must(f.expireToOne("trash-in", "data")).RunID
		f.expectPresent(false, replaced...)
		f.backdate(f.filesOnDisk()...)
		if swept := must(f.sweepOrphans("trash", "false")); swept.FilesDeleted != 0 {
			t.Errorf("orphans took %+v; want nothing", swept.Files)
		}
		must(f.restoreRun(id))
		f.expectPresent(true, replaced...)

		must(cleanup.EmptyTrash(t.Context(), f.run(), job.WithDryRun{}))
		must(f.expireToOne("trash-in", "data", "trash-grace", "0"))
		f.churn()
		must(f.expireToOne("trash", "false"))
		f.expectPresent(false, filepath.Join(f.dir, "data", reach.TrashFolder))
		f.expectWhole()
	})
}

func TestNoFileThatAnyTrashHoldsIsDropped(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		live, id := f.hideFromOrphans()
		rewind, run := f.checkpoint(), filepath.Join(f.trashDir(), "_"+*id)
		edit := func(old, with string) error {
			return os.WriteFile(run+".json", bytes.Replace(must(os.ReadFile(run+".json")), []byte(old), []byte(with), 1), 0o666)
		}
		for name, change := range map[string]func() error{
			"another table's run": func() error { return edit(`"table": "t"`, `"table": "other"`) },
			"a run being purged":  func() error { return edit(`"version": 1`, `"version": 1, "purging": true`) },
			"a damaged record":    func() error { return os.Truncate(run+".json", 40) },
			"a lost record":       func() error { return os.Remove(run + ".json") },
			"a lost list":         func() error { return os.Remove(filepath.Join(run, "0.json.gz")) },
			"a later layout": func() error {
				return errors.Join(edit(`"version": 1`, `"version": 2`), os.Rename(filepath.Join(run, "0"), filepath.Join(f.trashDir(), "files")))
			},
			"a trash below data": func() error {
				return errors.Join(os.MkdirAll(filepath.Join(f.dir, "data"), 0o777), os.Rename(f.trashDir(), filepath.Join(f.dir, "data", reach.TrashFolder)))
			},
		} {
			rewind()
			f.ok(change())
			_, err := cleanup.DropMissing(t.Context(), f.run(), cleanup.DropOptions{})
			if err == nil || !strings.Contains(err.Error(), "nothing was dropped") || len(f.live()) != 2 {
				t.Errorf("%s: got %v and %d live files; want a refusal to drop %s", name, err, len(f.live()), live)
			}
		}

		rewind()
		f.refuse(f.trashDir(), store.ErrDenied, storetest.List)
		_, err := cleanup.DropMissing(t.Context(), f.run(), cleanup.DropOptions{})
		f.failsWith(err, fault.Failed, "could not be searched")
	})
}
