package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func TestAPurgeSparesWhatWasTaggedAfterTheExpiry(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		files, hold := f.tableFiles(), f.holdFirstSnapshot()
		id := must(f.expireToOne("trash-grace", "0")).RunID
		hold()
		// It may stop, or put the files back.
		if _, err := f.purgeTrash(); err != nil {
			must(f.restoreRun(id))
		}
		f.expectPresent(true, files...)
	})
}

func TestAPurgeGivesWayToARestoreThatBeganMeanwhile(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("a", 1, tiny)
	f.plant(filepath.Join(f.dataDir(), "stray.parquet"))
	id := must(f.sweepOrphans("trash-grace", "0")).RunID
	f.faults.Before(1, storetest.Read, "manifest-list", func(storetest.Call) error {
		run := must(trash.Open(f.faults, reach.NewRoots([]table.Root{{Location: f.dir}}), 1).Load(t.Context(), *id))
		run.GraceMs = time.Hour.Milliseconds()
		return run.Keep(t.Context())
	})
	if purged := must(f.purgeTrash()); purged.Runs != 0 {
		t.Errorf("got %+v", purged)
	}
}

func TestALaterRunThatCannotBeUndoneDoesNotKeepATagDeleted(t *testing.T) {
	f := newFixture(t, "paimon")
	f.churn()
	tag, snapshots := filepath.Join(f.dir, "tag", "tag-old"), filepath.Join(f.dir, "snapshot")
	first := string(must(os.ReadFile(filepath.Join(snapshots, "snapshot-1"))))
	f.ok(f.faults.Write(t.Context(), tag, []byte(strings.Replace(first, "{", `{"tagCreateTime": [2020,1,1,0,0], "tagTimeRetained": 1,`, 1))))
	id := must(perform[*cleanup.TagsResult](f, cleanup.TagsJob, job.Request{})).RunID
	later := must(f.expireToOne()).RunID

	// Java expires the snapshot that the later run left.
	f.add("b", 1, tiny)
	f.ok(os.Remove(filepath.Join(snapshots, "snapshot-2")))
	result, err := f.restoreRun(id)
	f.expectPresent(true, tag)
	if err != nil || len(result.Runs) != 1 || !strings.Contains(result.Why, *later) {
		t.Errorf("got %+v and %v", result, err)
	}
}
