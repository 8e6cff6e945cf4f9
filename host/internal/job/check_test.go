package job_test

import (
	"errors"
	"os"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func TestCheckFindsEachKindOfDamage(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 4, tiny)
		deep := cleanup.CheckOptions{Deep: true}
		if result := must(cleanup.Check(t.Context(), f.run(), deep)); result.FilesRead != 4 || result.Files <= 4 {
			t.Errorf("a sound table gave %+v", result)
		}
		for _, op := range []storetest.Op{storetest.Stat, storetest.ReadAt} {
			f.faults.FailAt(1, op, ".parquet")
			_, err := cleanup.Check(t.Context(), f.run(), deep)
			f.failsWith(err, fault.Failed, "injected")
		}

		live := f.live()
		missing, short, garbled := store.LocalPath(live[0].Location), store.LocalPath(live[1].Location), store.LocalPath(live[2].Location)
		data := must(os.ReadFile(garbled))
		clear(data[4:12]) // the first page's header
		f.ok(errors.Join(os.Remove(missing), os.Truncate(short, 10), os.WriteFile(garbled, data, 0o666)))
		want := map[string]string{missing: "missing_file", short: "wrong_size"}
		for _, request := range []cleanup.CheckOptions{{}, deep} {
			result, err := cleanup.Check(t.Context(), f.run(), request)
			f.failsWith(err, fault.Damaged, "problems")
			for _, damage := range result.Damage {
				if want[store.LocalPath(damage.Path)] != damage.Code || result.Problems != len(want) {
					t.Errorf("got %+v; want %q", result.Damage, want)
				}
			}
			want[garbled] = "unreadable_file"
		}

		for _, dryRun := range []bool{true, false} {
			result := must(cleanup.DropMissing(t.Context(), f.run(), cleanup.DropOptions{DryRun: dryRun}))
			if len(result.Files) != 1 || result.Rows != 2 || (len(result.SnapshotIDs) == 0) != dryRun || (len(f.live()) == 4) != dryRun {
				t.Errorf("dry run %t: got %+v", dryRun, result)
			}
		}
	})
}

func TestAFileThatExpiresDuringACheckIsNoDamage(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		f.faults.Before(1, storetest.Stat, replaced[0], func(storetest.Call) error {
			_, err := f.expireToOne()
			return err
		})
		must(cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{Deep: true}))
		f.expectPresent(false, replaced...)
	})
}
