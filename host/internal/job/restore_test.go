package job_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func TestRestoringAnExpiryTakesTheLaterOnesWithIt(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		var ids []*string
		for range 3 {
			f.churn()
			ids = append(ids, must(f.expireToOne()).RunID)
		}
		if result := must(f.restoreRun(ids[1])); len(result.Runs) != 2 || result.Snapshots != 4 || f.snapshotCount() != 5 {
			t.Errorf("got %+v and %d snapshots", result, f.snapshotCount())
		}
		f.expectWhole()
		if result := must(f.restoreRun(ids[0])); result.Snapshots != 1 {
			t.Errorf("got %+v", result)
		}
		if again := must(f.restoreRun(ids[0])); again.Files+again.Snapshots > 0 || f.trashRuns()[0].State != "restored" {
			t.Errorf("a second restore did %+v", again)
		}
		f.add("b", 1, tiny)
		f.expectWhole()
	})
}

func TestRestoreSurvivesEachKill(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		f.add("b", 1, tiny)
		id := must(f.expireToOne()).RunID
		restore := func() error {
			_, err := f.restoreRun(id)
			return err
		}
		f.atEachCall(true, restore, func(bool) {
			f.ok(restore())
			if f.expectWhole(); f.snapshotCount() != 3 {
				t.Fatalf("%d of 3 snapshots are back", f.snapshotCount())
			}
		})
	})
}

func TestRestoreReplacesNoFile(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("a", 1, tiny)
	stray := f.plant(filepath.Join(f.dataDir(), "stray.parquet"))
	id := must(f.sweepOrphans()).RunID
	f.ok(os.WriteFile(stray, []byte("newer"), 0o666))
	if result := must(f.restoreRun(id)); result.Files != 0 || string(must(os.ReadFile(stray))) != "newer" {
		t.Errorf("got %+v", result)
	}
}

func TestPurgeWaitsForTheGracePeriod(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		kept := must(f.expireToOne())
		start := len(f.faults.Calls())
		if purged := must(f.purgeTrash()); purged.Runs != 0 || purged.NextDue == nil {
			t.Errorf("got %+v within the grace period", purged)
		}
		visits := 0
		for _, call := range f.faults.Calls()[start:] {
			if strings.HasPrefix(call.Location, f.trashDir()) {
				visits++
			}
		}
		if visits != 1 {
			t.Errorf("%d calls on the trash with nothing due; want one listing", visits)
		}

		before := must(filepath.Glob(f.trashDir() + "/*"))
		f.churn()
		due := must(f.expireToOne("trash-grace", "0"))
		purge := func() error {
			_, err := f.purgeTrash()
			return err
		}
		f.atEachCall(true, purge, func(bool) {
			f.ok(purge())
			if runs := f.trashRuns(); len(runs) != 1 || runs[0].ID != *kept.RunID || len(must(filepath.Glob(f.trashDir()+"/*"))) != len(before) {
				t.Fatalf("the trash has %+v in %q", runs, must(filepath.Glob(f.trashDir()+"/*")))
			}
		})
		_, err := f.restoreRun(due.RunID)
		f.failsWith(err, fault.Usage, "purged")
	})
}

// hideFromOrphans has a run take a live file for an orphan, as when a writer commits late.
func (f *fixture) hideFromOrphans(options ...string) (live string, id *string) {
	f.add("a", 1, tiny)
	before := f.filesOnDisk()
	rewind := f.checkpoint()
	f.add("a", 1, tiny)
	committed := filepath.Join(f.t.TempDir(), "committed")
	for _, path := range f.newFiles(before) {
		if strings.HasSuffix(path, ".parquet") {
			live = path
		}
	}
	data := must(os.ReadFile(live))
	f.ok(errors.Join(os.Remove(live), os.Rename(f.dir, committed)))
	rewind()
	f.ok(os.WriteFile(live, data, 0o666))
	f.backdate(live)
	id = must(f.sweepOrphans(options...)).RunID
	f.ok(errors.Join(os.Rename(f.trashDir(), filepath.Join(committed, filepath.Base(f.trashDir()))), os.RemoveAll(f.dir), os.Rename(committed, f.dir)))
	return live, id
}

func TestAnOrphanThatIsCommittedLateIsNotLost(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		live, id := f.hideFromOrphans("trash-grace", "0")
		result, err := cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{})
		f.failsWith(err, fault.Damaged, "1 problem")
		if damage := result.Damage[0]; store.LocalPath(damage.Path) != live || damage.RunID != *id {
			t.Errorf("got %+v; want the file and its run", damage)
		}
		_, err = cleanup.DropMissing(t.Context(), f.run(), cleanup.DropOptions{})
		f.failsWith(err, fault.Failed, *id)

		if purged := must(f.purgeTrash()); purged.Runs != 1 {
			t.Errorf("got %+v", purged)
		}
		f.expectPresent(false, f.trashDir())
		f.expectWhole()
	})
}

func TestADamagedRecordTouchesNothingElse(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		f.add("b", 1, tiny)
		f.faults.FailAt(1, storetest.Move, ".parquet")
		result, err := f.expireToOne("parallelism", "1")
		f.failsWith(err, fault.Partial, "run it again")
		rewind, run := f.checkpoint(), filepath.Join(f.trashDir(), "_"+*result.RunID)
		neighbour := f.plant(filepath.Join(filepath.Dir(f.dir), "part=a", "bucket-0", strings.Repeat("0", 32)))
		edit := func(old, with string) {
			f.ok(os.WriteFile(run+".json", bytes.Replace(must(os.ReadFile(run+".json")), []byte(old), []byte(with), 1), 0o666))
		}
		relist := func(list string) {
			var part bytes.Buffer
			packer := gzip.NewWriter(&part)
			must(packer.Write([]byte(list)))
			f.ok(errors.Join(packer.Close(), os.WriteFile(filepath.Join(run, "0.json.gz"), part.Bytes(), 0o666)))
		}
		below := "part=a/bucket-0/" + filepath.Base(neighbour)
		for name, damage := range map[string]func(){
			"cut short":     func() { f.ok(os.Truncate(run+".json", 40)) },
			"later version": func() { edit(`"version": 1`, `"version": 2`) },
			"list cut":      func() { f.ok(os.Truncate(filepath.Join(run, "0.json.gz"), 30)) },
			"paths lead out": func() {
				relist(`[{"path":"../` + below + `"},{"path":"` + neighbour + `"},{"path":"schema/schema-0"},{"path":"metadata/version-hint.text"}]`)
			},
			"no such root": func() { relist(`[{"root":3,"path":"x"}]`) },
			"foreign root": func() {
				edit(f.dir+`"`, f.dir+`", "`+filepath.Dir(f.dir)+`"`)
				relist(`[{"root":1,"path":"` + below + `"}]`)
			},
			"folder is a link": func() {
				f.ok(errors.Join(os.RemoveAll(filepath.Join(run, "0")), os.Symlink(filepath.Dir(neighbour), filepath.Join(run, "0"))))
			},
		} {
			rewind()
			edit(`"grace_ms": 259200000`, `"grace_ms": 0`)
			damage()
			if _, err := f.expireToOne(); err != nil {
				t.Errorf("%s: the record holds up expiry: %v", name, err)
			}
			_, _ = f.restoreRun(result.RunID)
			must(f.purgeTrash())
			f.expectPresent(true, neighbour, filepath.Join(f.dir, map[string]string{"paimon": "schema/schema-0", "iceberg": "metadata/version-hint.text"}[f.target.Table.Format()]))
			f.expectWhole()
		}
		_, err = f.restoreRun(new("../../x"))
		f.failsWith(err, fault.Usage, "not the id")
	})
}
