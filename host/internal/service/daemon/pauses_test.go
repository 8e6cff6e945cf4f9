package daemon

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/state"
	"maintd/host/internal/service/api"
	"maintd/host/internal/service/config"
	"maintd/host/internal/service/history"
	"maintd/host/internal/store/storetest"
)

// pause does what `maintd pause` does in another process.
func (f *fixture) pause(pattern string) {
	shared := state.New(f.stateDir(), quiet)
	check(history.In(shared).Pause(f.Context(), pattern))
	check(shared.Close())
}

// inState runs statements as another process would. A lock lasts until the result is closed.
func (f *fixture) inState(statements string) *sql.DB {
	db := must(sql.Open("sqlite", filepath.Join(f.stateDir(), "state.db")))
	f.Cleanup(func() { _ = db.Close() })
	must(db.Exec(statements))
	return db
}

func (d *driven) reload() {
	old := d.current
	d.adopt(must(d.newGeneration(d.ctx, must(config.Load(old.Config.Path)), old)))
	d.release(old)
	d.rounds = d.newRounds(d.current, "lake")
}

func expectText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s: got %q, want it to contain %q", what, got, part)
	}
}

func TestRunStartsNoJobWhileThePausesCannotBeRead(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	f.pause("lake.db.t")
	f.inState("BEGIN EXCLUSIVE")
	round := f.start().RunOnce(t.Context(), false)
	expect(t, "jobs", len(round.Jobs), 0)
	if len(round.Failures) != 1 || round.Due[0].Held == nil {
		t.Fatalf("got %+v, want one failure and a job that is held", round)
	}
	expectText(t, "the failure", round.Failures[0].Error, "counts as paused: cannot read the pauses")
}

func TestEveryTableCountsAsPausedUntilALockedStateCanBeRead(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("paused", 5)
	f.add("other", 5)
	f.pause("lake.db.paused")
	lock := f.inState("BEGIN EXCLUSIVE")
	d := f.start()
	expect(t, "jobs under the lock", d.cycle(), "")
	expectText(t, "why the other table waits", d.shown("other").Why, "counts as paused")
	expect(t, "the status has the error", d.Status().PausesError != nil, true)

	check(lock.Close())
	expect(t, "jobs after it", d.work(), "other done")
	expect(t, "jobs in the history", len(must(d.history.Jobs(t.Context(), api.JobFilter{}))), 1)
}

func TestAPauseHoldsWhileTheStateCannotBeWritten(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("paused", 5)
	f.add("other", 5)
	f.pause("lake.db.paused")
	// The daemon's first write removes old memos.
	f.inState(`INSERT INTO memos VALUES ('old', 0, x'');
		CREATE TRIGGER disk_full BEFORE DELETE ON memos BEGIN SELECT raise(FAIL, 'database or disk is full'); END`)
	expect(t, "jobs", f.start().cycle(), "other done")
}

func TestAPauseOutlivesADamagedState(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("paused", 5)
	f.add("other", 5)
	f.pause("lake.db.paused")
	check(os.WriteFile(filepath.Join(f.stateDir(), "state.db"), bytes.Repeat([]byte("x"), 9000), 0o600))
	d := f.start()
	expect(t, "jobs", d.cycle(), "other done")

	check(os.Truncate(filepath.Join(f.stateDir(), "pauses.json"), 5))
	expect(t, "jobs once the copy is damaged too", d.cycle(), "")
	must(d.Resume(t.Context(), "*"))
	expect(t, "jobs after resuming", d.cycle(), "paused done")
}

func TestAPauseByAnotherProcessHoldsAtOnce(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	d.round()
	f.pause("lake.db")
	expect(t, "jobs", d.work(), "")
}

func TestAPauseHoldsAfterStateDirWasChangedWithoutARestart(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	path := filepath.Join(f.dir, "maintd.toml")
	usual := must(os.ReadFile(path))
	check(os.WriteFile(path, append([]byte("state_dir = 'former'\n"), usual...), 0o600))
	d := f.start()
	check(os.WriteFile(path, usual, 0o600))
	d.reload()
	f.pause("*")
	expect(t, "jobs", d.cycle(), "")
}

func TestAPauseThatCouldMatchNoTableIsRefused(t *testing.T) {
	f := newFixture(t, "paimon")
	d := f.start()
	for _, pattern := range []string{"db.t", f.location("t"), f.location("*")} {
		_, err := d.Pause(t.Context(), pattern)
		expect(t, "the error for "+pattern, err != nil && fault.ClassOf(err) == fault.Usage, true)
	}
}

func TestACancelLeavesTheTableAloneForTenMinutes(t *testing.T) {
	for _, starter := range []string{"user", "policy"} {
		t.Run(starter, func(t *testing.T) {
			f := newFixture(t, "paimon")
			f.add("t", 5)
			d := f.start()
			d.round()
			if starter == "user" {
				must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact"}))
			}
			reached, open := f.gate(storetest.Create, ".parquet")
			d.dispatch(t.Context())
			<-reached
			must(d.Cancel(t.Context(), 1))
			afterAKill := f.start()
			open()
			d.running.Wait()
			expect(t, "the job", must(d.Job(t.Context(), 1)).State, api.Cancelled)
			expect(t, "jobs after the cancel", d.cycle(), "")
			expect(t, "jobs of a process that started before the job had ended", afterAKill.cycle(), "")

			d.reload()
			expect(t, "jobs after a reload", d.cycle(), "")

			d.stop()
			d = f.start()
			expect(t, "jobs after a restart", d.cycle(), "")
			expectText(t, "why", d.shown("t").Why, "a user cancelled")
			expect(t, "the next job after nine minutes", d.nextAt(time.Now().Add(9*time.Minute)), "")
			expect(t, "the next job after ten", d.nextAt(time.Now().Add(10*time.Minute)), "t")
		})
	}
}

func TestAFailingCheckBacksOffAndTheTableStaysFailing(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 1)
	check(os.Remove(f.live("t")[0]))
	f.configure(`jobs = ["compact", "check"]`)
	d := f.start()
	expect(t, "jobs", d.cycle(), "t failed")
	expect(t, "jobs of the next round", d.cycle(), "")
	d.stop()

	d = f.start()
	expect(t, "jobs after a restart", d.cycle(), "t failed")
	must(d.Pause(t.Context(), "*"))
	f.add("t", 1)
	d.round()
	shown := d.shown("t")
	expect(t, "the state while paused", shown.State, api.Failing)
	expect(t, "failures in a row", shown.FailuresInARow, 2)
	expectText(t, "why", shown.Why, "check: ")
}
