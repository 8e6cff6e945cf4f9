package job_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func TestOnlyOldStraysAreOrphans(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		data, outside := f.dataDir(), t.TempDir()
		live := store.LocalPath(f.live()[0].Location)
		f.backdate(f.filesOnDisk()...)
		f.plant(filepath.Join(data, strings.ReplaceAll(filepath.Base(live), "-", "%2D")))
		f.plant(filepath.Join(f.dir, "inner", "metadata", "v1.metadata.json"))
		f.plant(filepath.Join(f.dir, "inner", "data", "theirs.parquet"))
		theirs := f.plant(filepath.Join(outside, "theirs.parquet"))
		f.ok(os.Symlink(outside, filepath.Join(filepath.Dir(data), "bucket-7")))
		f.ok(os.Symlink(f.plant(filepath.Join(data, "target.parquet")), filepath.Join(data, "link.parquet")))
		f.ok(os.WriteFile(filepath.Join(data, "young.parquet"), nil, 0o666))
		kept := f.tableFiles()
		stray := f.plant(filepath.Join(data, "stray é%3A.parquet"))

		result := must(f.sweepOrphans())
		if len(result.Files) != 1 || result.Files[0].Path != stray || result.FilesDeleted != 1 || result.BytesDeleted != 5 || result.FilesYoung != 1 {
			t.Errorf("got %+v; want the one stray", result)
		}
		for code, want := range map[string]int{"doubtful_match": 1, "nested_table": 1, "symbolic_link": 2} {
			if skippedAs(result.Skipped, code) != want {
				t.Errorf("want %d as %s in %+v", want, code, result.Skipped)
			}
		}
		if f.expectPresent(true, theirs); !slices.Equal(f.tableFiles(), kept) {
			t.Errorf("the table has %q; want %q", f.tableFiles(), kept)
		}

		// A restored orphan counts as new, and the trash is never swept.
		must(f.restoreRun(result.RunID))
		if again := must(f.sweepOrphans()); again.Changed() {
			t.Errorf("after the restore: %+v", again)
		}
		f.backdate(slices.DeleteFunc(f.filesOnDisk(), func(path string) bool { return strings.Contains(path, "young") })...)
		if again := must(f.sweepOrphans()); again.FilesDeleted != 1 {
			t.Errorf("a week after the restore: %+v", again)
		}
	})
}

func TestOrphansStopsAtAnImplausibleShare(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		var strays []string
		for i, data := 0, f.dataDir(); i < 51; i++ {
			strays = append(strays, f.plant(filepath.Join(data, fmt.Sprintf("stray-%d.parquet", i))))
		}
		_, err := f.sweepOrphans()
		f.failsWith(err, fault.Failed, "max-delete-ratio")
		dry := must(perform[*cleanup.OrphansResult](f, cleanup.OrphansJob, job.Request{Flags: dryRun()}))
		if len(dry.Files) != 51 || len(dry.Skipped) != 1 || dry.Skipped[0].Code != "implausible_share" {
			t.Errorf("the dry run gave %+v", dry)
		}
		f.expectPresent(true, strays...)
		rewind := f.checkpoint()
		must(f.sweepOrphans("max-delete-ratio", "0.9", "trash", "false"))
		f.expectPresent(false, append(strays, f.trashDir())...)
		rewind()
		f.ok(os.Remove(strays[0]))
		if result := must(f.sweepOrphans()); result.FilesDeleted != 50 {
			t.Errorf("at the floor, %d files went", result.FilesDeleted)
		}
	})
}

func TestOrphansSurvivesEachFault(t *testing.T) {
	t.Parallel()
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, tiny)
		kept := f.tableFiles()
		f.plant(filepath.Join(f.dataDir(), "stray.parquet"))
		sweep := func() error {
			_, err := f.sweepOrphans("parallelism", "1")
			return err
		}
		f.atEachCall(false, sweep, func(bool) {
			if f.ok(sweep()); !slices.Equal(f.tableFiles(), kept) {
				t.Fatalf("the table has %q; want %q", f.tableFiles(), kept)
			}
		})
	})
}

func TestTheOnlySnapshotIsReplacedAndExpiredWhileOrphansReadsIt(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 2, tiny)
		f.add("b", 1, tiny)
		must(f.expireToOne("trash", "false"))
		rewind, rows := f.checkpoint(), f.nextID
		list := map[string]string{"paimon": "manifest-list-", "iceberg": "snap-"}[f.target.Table.Format()]
		for _, text := range []string{list, map[string]string{"paimon": "/manifest/", "iceberg": "-m0.avro"}[f.target.Table.Format()]} {
			rewind()
			f.nextID = rows
			raced := false
			f.faults.Before(1, storetest.Read, text, func(storetest.Call) error {
				f.faults.Heal()
				f.compact(f.request("min-input-files", "2"))
				f.add("c", 1, tiny)
				raced = must(f.expireToOne("trash", "false")).SnapshotsExpired == 2
				return nil
			})
			if _, err := f.sweepOrphans("trash", "false"); err != nil || !raced {
				t.Fatalf("raced at %s: %t; got %v, want a fresh start", text, raced, err)
			}
			f.expectWhole()
		}
	})
}

func TestATableBehindALinkKeepsItsFiles(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		stray, actual := f.plant(filepath.Join(f.dataDir(), "stray.parquet")), filepath.Join(t.TempDir(), "actual")
		f.backdate(f.filesOnDisk()...)
		f.ok(errors.Join(os.Rename(f.dir, actual), os.Symlink(actual, f.dir)))
		if swept, expired := must(f.sweepOrphans()), must(f.expireToOne()); swept.FilesDeleted != 1 || len(swept.Skipped)+len(expired.Skipped) > 0 {
			t.Errorf("got %+v and %+v", swept, expired)
		}
		f.expectPresent(false, append(replaced, stray)...)
		f.expectWhole()
	})
}
