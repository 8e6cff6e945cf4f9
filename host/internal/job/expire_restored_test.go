package job_test

import (
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
)

func TestTheDaemonDoesNotExpireWhatWasJustRestored(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		must(f.restoreRun(must(f.expireToOne()).RunID))
		scheduled := toOne()
		scheduled.Policy = &job.PluginRef{}
		result := must(f.expire(scheduled))
		if f.snapshotCount() != 2 || len(result.Skipped) != 1 || result.Skipped[0].Code != "recently_restored" {
			t.Errorf("%d snapshots are left, with the skips %+v; want 2 and recently_restored", f.snapshotCount(), result.Skipped)
		}

		must(cleanup.EmptyTrash(t.Context(), f.run(), job.WithDryRun{}))
		if expired := must(f.expire(scheduled)).SnapshotsExpired; expired != 1 {
			t.Errorf("expired %d snapshots once the run had left the trash; want 1", expired)
		}
	})
}
