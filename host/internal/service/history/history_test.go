package history

import (
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/job/state"
	"maintd/host/internal/service/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *History {
	s := state.New(dir, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = s.Close() })
	return In(s)
}

// running starts a job that has listed the outputs a and b.
func running(t *testing.T, h *History) (*Owner, *Journal) {
	owner := h.NewOwner()
	t.Cleanup(func() { _ = owner.Close() })
	journal := h.Journal(h.AddJob(t.Context(), api.Job{State: api.Running, Queued: time.Now()}, owner, 0), owner, "")
	journal.Creating(t.Context(), "a")
	journal.Creating(t.Context(), "b")
	return owner, journal
}

func TestOnlyADeadOwnersUncommittedOutputsAreGivenUp(t *testing.T) {
	dir := t.TempDir()
	owner, journal := running(t, open(t, dir))
	check(t, journal.Committing(t.Context(), []string{"a"}))
	other := open(t, dir)
	if left := other.Interrupt(t.Context()); len(left) > 0 {
		t.Errorf("of a live owner: %v", left)
	}
	check(t, owner.lock.Close())
	if left := other.Interrupt(t.Context()); len(left) != 1 || !slices.Equal(left[0].Outputs, []string{"b"}) {
		t.Errorf("of a dead owner: %v", left)
	}
	if journal.Committing(t.Context(), []string{"b"}) == nil {
		t.Error("a job that was taken for dead may commit")
	}
	if _, err := os.Stat(owner.path); err == nil {
		t.Error("the dead owner's file stays")
	}
}

func TestACopyOfTheStateOrAMissingLockProvesNoDeath(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	owner, journal := running(t, open(t, dir))
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	check(t, os.Remove(owner.path))
	for _, dir := range []string{copied, dir} {
		if left := open(t, dir).Interrupt(t.Context()); len(left) > 0 {
			t.Errorf("it gave up %v", left)
		}
	}
	check(t, journal.Committing(t.Context(), []string{"a", "b"}))
}

func TestAnOwnerRegistersAgainAfterTheStateWasLost(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	owner, _ := running(t, h)
	check(t, os.RemoveAll(dir))
	if id := h.AddJob(t.Context(), api.Job{Queued: time.Now()}, owner, 1); id != 2 || h.statusOf(owner.id) != alive {
		t.Errorf("job %d of an owner whose status is %d", id, h.statusOf(owner.id))
	}
}

func TestAStateThatCannotBeWrittenStopsOnlyTheCommitOfListedFiles(t *testing.T) {
	h := open(t, t.TempDir())
	_, journal := running(t, h)
	journal.patience = 0
	check(t, h.exec(t.Context(), "PRAGMA query_only = true"))
	journal.Creating(t.Context(), "c")
	check(t, journal.Committing(t.Context(), []string{"c"}))
	if journal.Committing(t.Context(), []string{"a"}) == nil {
		t.Error("a file that is still listed may be committed")
	}
}

func TestTheHistoryIsBoundedByCountAndAgeButKeepsRunningJobs(t *testing.T) {
	h := open(t, t.TempDir())
	owner, _ := running(t, h)
	ended := func(queued time.Time, after int64) {
		job := api.Job{State: api.Done, Queued: queued}
		job.ID = h.AddJob(t.Context(), job, owner, after)
		h.UpdateJob(t.Context(), job, owner)
	}
	ended(time.Now(), 0)
	ended(time.Now(), 0)
	ended(time.Now().Add(-jobRetention-time.Hour), 0)
	ended(time.Now(), keptJobs+1)
	jobs, err := h.Jobs(t.Context(), api.JobFilter{})
	check(t, err)
	var ids []int64
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	if !slices.Equal(ids, []int64{keptJobs + 2, 3, 1}) {
		t.Errorf("it keeps %v", ids)
	}
}

func TestAStateOfVersionOneKeepsItsTalliesAndGainsAHistory(t *testing.T) {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, "state.db"))
	check(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE tallies (format TEXT NOT NULL, location TEXT NOT NULL, branch TEXT NOT NULL, saved_ms INTEGER NOT NULL,
			checksum INTEGER NOT NULL, token TEXT NOT NULL, tally BLOB NOT NULL, PRIMARY KEY (format, location, branch));
		INSERT INTO tallies VALUES ('paimon', '/t', 'main', 1, 2, 'token', x'00');
		PRAGMA user_version = 1`)
	check(t, err)
	h := open(t, dir)
	running(t, h)
	check(t, h.Pause(t.Context(), "*"))
	var rows int
	check(t, db.QueryRow("SELECT count(*) FROM tallies, jobs, pauses").Scan(&rows))
	if rows != 1 {
		t.Errorf("%d rows", rows)
	}
}
