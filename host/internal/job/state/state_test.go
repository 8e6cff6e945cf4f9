package state

import (
	"bytes"
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	key   = Key{"paimon", "/lake/t", "main"}
	tally = Tally{"token", []byte("figures")}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*State, *bytes.Buffer) {
	var log bytes.Buffer
	s := New(dir, slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { _ = s.Close() })
	return s, &log
}

// execute runs a statement as another process would, and keeps its connection.
func execute(t *testing.T, dir, statement string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(dir, fileName))
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec(statement)
	check(t, err)
	return db
}

func TestATallyOutlivesItsProcessInAFolderOfAnyName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?c#d%20")
	first, _ := open(t, dir)
	first.SaveTally(t.Context(), key, tally)
	second, log := open(t, dir)
	if got := second.Tally(t.Context(), key); !reflect.DeepEqual(got, tally) || log.Len() > 0 {
		t.Errorf("got %v, and the log %s", got, log)
	}
	if got := second.Tally(t.Context(), Key{"paimon", "/lake/t", "other"}); got.Saved != nil {
		t.Errorf("another branch has %v", got)
	}
	check(t, os.RemoveAll(dir))
	second.SaveTally(t.Context(), key, Tally{Token: "later"})
	if got := first.Tally(t.Context(), key); got.Token != "later" {
		t.Errorf("after the folder was removed, got %v", got)
	}
}

func TestABrokenStateCostsOneWarningAndGivesNoFigure(t *testing.T) {
	for name, c := range map[string]struct {
		damage   func(t *testing.T, dir string)
		warning  string
		recovers bool
	}{
		"garbage": {func(t *testing.T, dir string) {
			check(t, os.WriteFile(filepath.Join(dir, fileName), bytes.Repeat([]byte("x"), 9000), 0o600))
		}, "starts afresh", true},
		"cut short": {func(t *testing.T, dir string) { check(t, os.Truncate(filepath.Join(dir, fileName), 5000)) }, "starts afresh", true},
		"altered":   {func(t *testing.T, dir string) { execute(t, dir, "UPDATE tallies SET tally = x'00'") }, "counted afresh", true},
		"locked":    {func(t *testing.T, dir string) { execute(t, dir, "BEGIN EXCLUSIVE") }, "locked", false},
		"newer":     {func(t *testing.T, dir string) { execute(t, dir, "PRAGMA user_version = 999") }, "upgrade maintd", false},
		"no folder": {func(t *testing.T, dir string) {
			check(t, os.RemoveAll(dir))
			check(t, os.WriteFile(dir, nil, 0o600))
		}, "cannot be used", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "state")
			writer, _ := open(t, dir)
			writer.SaveTally(t.Context(), key, tally)
			check(t, writer.Close())
			c.damage(t, dir)

			s, log := open(t, dir)
			s.patience = time.Millisecond
			if got := s.Tally(t.Context(), key); got.Saved != nil {
				t.Errorf("got %v", got)
			}
			s.SaveTally(t.Context(), key, tally)
			if recovered := s.Tally(t.Context(), key).Saved != nil; recovered != c.recovers {
				t.Errorf("recovered: %v", recovered)
			}
			if strings.Count(log.String(), "WARN") != 1 || !strings.Contains(log.String(), c.warning) {
				t.Errorf("the log is %s", log)
			}
		})
	}
}

func TestAMigrationKeepsTheRowsAndIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir)
	s.SaveTally(t.Context(), key, tally)
	db, added := execute(t, dir, "SELECT 1"), append(migrations[:len(migrations):len(migrations)], "CREATE TABLE later (id INTEGER)")
	if err := migrate(t.Context(), db, append(added, "NONSENSE")); err == nil {
		t.Fatal("a failed step went unnoticed")
	}
	check(t, migrate(t.Context(), db, added))
	var rows int
	check(t, db.QueryRow("SELECT (SELECT count(*) FROM tallies) + (SELECT count(*) FROM later)").Scan(&rows))
	if version, err := versionOf(t.Context(), db, len(added)); err != nil || version != len(added) || rows != 1 {
		t.Errorf("version %d with %d rows: %v", version, rows, err)
	}
}

func TestSeveralUsersMayCreateAndWriteTheStateAtOnce(t *testing.T) {
	dir := t.TempDir()
	var users sync.WaitGroup
	for i := range 6 {
		s, log := open(t, dir)
		s.patience = time.Minute
		users.Go(func() {
			own := Key{"iceberg", strconv.Itoa(i), "main"}
			s.SaveTally(t.Context(), own, tally)
			if got := s.Tally(t.Context(), own); !reflect.DeepEqual(got, tally) {
				t.Errorf("got %v, and the log %s", got, log)
			}
		})
	}
	users.Wait()
}
