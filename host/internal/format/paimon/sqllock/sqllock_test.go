package sqllock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/format/client/tablelock"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDatabase(t *testing.T) *sqldb.DB {
	file := filepath.Join(t.TempDir(), "catalog.db")
	must(0, os.WriteFile(file, nil, 0o600))
	db := must(sqldb.Open("sqlite:"+file, nil))
	t.Cleanup(func() { must(0, db.Close()) })
	if !NeverUsed(t.Context(), db) {
		t.Error("an empty database has locks")
	}
	must(db.Change(t.Context(), `CREATE TABLE paimon_distributed_locks (lock_id VARCHAR(255) NOT NULL PRIMARY KEY,
		acquired_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL, expire_time_seconds BIGINT DEFAULT 0 NOT NULL)`))
	return db
}

func wantRows(t *testing.T, db *sqldb.DB, want string) {
	t.Helper()
	if got := must(db.Select(t.Context(), "SELECT group_concat(lock_id ORDER BY lock_id) AS ids FROM paimon_distributed_locks"))[0]["ids"]; got != want {
		t.Errorf("the locks are %q, want %q", got, want)
	}
}

func TestLocksAreTakenAllOrNoneAndReleasedAfterCancellation(t *testing.T) {
	db := newDatabase(t)
	ctx, cancel := context.WithCancel(t.Context())
	held := must(Take(ctx, db, nil, 0, "b"))
	if _, err := Take(ctx, db, nil, 0, "a", "b"); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("beside its holder: %v", err)
	}
	wantRows(t, db, "b")
	cancel()
	must(0, errors.Join(held.Check(ctx), held.Release(ctx)))
	must(Take(t.Context(), db, nil, 0, "a", "b"))
	wantRows(t, db, "a,b")
}

func TestOnlyAnExpiredRowIsRemoved(t *testing.T) {
	db := newDatabase(t)
	must(db.Change(t.Context(), `INSERT INTO paimon_distributed_locks VALUES
		('live', datetime('now', '-1 hour'), 7200), ('dead', datetime('now', '-1 hour'), 480), ('other', datetime('now', '-1 hour'), 480)`))
	if _, err := Take(t.Context(), db, nil, time.Millisecond, "live"); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("a live lock: %v", err)
	}
	must(0, must(Take(t.Context(), db, nil, 0, "dead")).Release(t.Context()))
	wantRows(t, db, "live,other")
}

func TestASuccessorsRowIsNotReleased(t *testing.T) {
	for _, successor := range []string{"acquired_at = datetime('now', '+6 minutes')", "expire_time_seconds = 480"} {
		db := newDatabase(t)
		held := must(Take(t.Context(), db, nil, 0, "t"))
		must(db.Change(t.Context(), "UPDATE paimon_distributed_locks SET "+successor))
		if err := held.Check(t.Context()); !errors.Is(err, tablelock.ErrLost) {
			t.Errorf("%s: %v", successor, err)
		}
		must(0, held.Release(t.Context()))
		wantRows(t, db, "t")
	}
}
