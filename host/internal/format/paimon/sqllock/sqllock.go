// Package sqllock is the lock of Paimon's JDBC catalog: a row in
// paimon_distributed_locks, which anyone may delete once it has expired.
package sqllock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/format/client/tablelock"
)

// Lifetime is when our rows expire. It is longer than a commit may take, and
// shorter than Java waits by default, so that writers outlast a crash of ours.
const Lifetime = 5 * time.Minute

const lifetimeSeconds = int64(Lifetime / time.Second)

// dialect is the SQL that differs.
type dialect struct {
	acquiredAt string // the column as exact text
	expired    string
}

// On PostgreSQL acquired_at is in the time zone of the session that wrote it,
// which for Java is the JVM's, so a row's age is known only up to an offset: a
// multiple of 15 minutes, of 26 hours at most. A row counts as expired if it is
// so under every offset. The last minute of the 15 is left out for clock steps.
const postgresAge = "FLOOR(EXTRACT(EPOCH FROM clock_timestamp()::timestamp - acquired_at))::bigint"

var dialects = map[sqldb.Dialect]dialect{
	sqldb.Postgres: {
		"acquired_at::text",
		"(" + postgresAge + " > expire_time_seconds + 26 * 3600 OR MOD(" + postgresAge + " + 26 * 3600, 900) BETWEEN expire_time_seconds + 1 AND 840)",
	},
	sqldb.MySQL:  {"CAST(UNIX_TIMESTAMP(acquired_at) AS CHAR)", "TIMESTAMPDIFF(SECOND, acquired_at, NOW()) > expire_time_seconds"},
	sqldb.SQLite: {"CAST(acquired_at AS TEXT)", "strftime('%s', 'now') - strftime('%s', acquired_at) > expire_time_seconds"},
}

// NeverUsed reports whether the table of locks is known to be missing. Java
// creates it as soon as a catalog is opened with locking on.
func NeverUsed(ctx context.Context, db *sqldb.DB) bool {
	_, err := db.Select(ctx, "SELECT lock_id FROM paimon_distributed_locks WHERE 1 = 0")
	return sqldb.KindOf(err) == sqldb.NoTable
}

// row has no owner, so it is told from a successor by its times.
type row struct{ id, acquiredAt string }

type lock struct {
	db   *sqldb.DB
	rows []row
	// pinned, on PostgreSQL, is a transaction that keeps others from deleting the rows.
	pinned *sql.Tx
	unpin  context.CancelFunc
}

// Take takes the locks of the given ids, all or none.
func Take(ctx context.Context, db *sqldb.DB, log *slog.Logger, timeout time.Duration, ids ...string) (tablelock.Held, error) {
	l, name := &lock{db: db}, strings.Join(ids, ", ")
	err := tablelock.Wait(ctx, log, name, timeout, func() (bool, error) {
		// An attempt that is cut short could leave a row behind.
		err := l.try(context.WithoutCancel(ctx), ids)
		if kind := sqldb.KindOf(err); kind == sqldb.Duplicate || kind == sqldb.Contended || errors.Is(err, tablelock.ErrLost) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("taking the lock %s in paimon_distributed_locks: %w", name, err)
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *lock) try(ctx context.Context, ids []string) (err error) {
	for _, id := range ids {
		if _, err := l.db.Change(ctx, "DELETE FROM paimon_distributed_locks WHERE lock_id = ? AND "+dialects[l.db.Dialect].expired, id); err != nil {
			return err
		}
	}
	err = sqldb.Call(ctx, "INSERT INTO paimon_distributed_locks", func(ctx context.Context) (err error) {
		l.rows, err = l.insert(ctx, ids)
		return err
	})
	if err != nil || l.db.Dialect != sqldb.Postgres {
		return err
	}
	if err = sqldb.Call(ctx, "SELECT FROM paimon_distributed_locks FOR UPDATE", l.pin); err != nil {
		return errors.Join(err, l.Release(ctx))
	}
	return nil
}

func (l *lock) insert(ctx context.Context, ids []string) ([]row, error) {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	d, rows := l.db.Dialect, make([]row, len(ids))
	for i, id := range ids {
		rows[i].id = id
		if _, err := tx.ExecContext(ctx, d.Bind("INSERT INTO paimon_distributed_locks (lock_id, expire_time_seconds) VALUES (?, ?)"), id, lifetimeSeconds); err != nil {
			return nil, err
		}
		if err := tx.QueryRowContext(ctx, d.Bind("SELECT "+dialects[d].acquiredAt+" FROM paimon_distributed_locks WHERE lock_id = ?"), id).Scan(&rows[i].acquiredAt); err != nil {
			return nil, err
		}
	}
	return rows, tx.Commit()
}

// pin guards against a writer in a time zone east of ours, to which our rows look
// long expired: its DELETE waits for us. The server ends a stalled transaction.
func (l *lock) pin(ctx context.Context) error {
	// The transaction outlives this call, unless the call is broken off.
	pinned, cancel := context.WithTimeout(context.WithoutCancel(ctx), Lifetime)
	defer context.AfterFunc(ctx, cancel)()
	tx, err := l.db.BeginTx(pinned, nil)
	if err != nil {
		cancel()
		return err
	}
	l.pinned, l.unpin = tx, cancel
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = %d", Lifetime.Milliseconds())); err != nil {
		return err
	}
	return l.find(ctx, tx, " FOR UPDATE")
}

// ours selects one of our rows, given its id, its time and lifetimeSeconds.
func (l *lock) ours() string {
	return " FROM paimon_distributed_locks WHERE lock_id = ? AND " + dialects[l.db.Dialect].acquiredAt + " = ? AND expire_time_seconds = ?"
}

// session is the pool or the pinning transaction.
type session interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func (l *lock) find(ctx context.Context, in session, suffix string) error {
	statement := l.db.Dialect.Bind("SELECT 1" + l.ours() + suffix)
	for _, r := range l.rows {
		err := sqldb.Call(ctx, statement, func(ctx context.Context) error {
			return in.QueryRowContext(ctx, statement, r.id, r.acquiredAt, lifetimeSeconds).Scan(new(int))
		})
		if errors.Is(err, sql.ErrNoRows) {
			return tablelock.ErrLost
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *lock) Check(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if l.pinned != nil && l.find(ctx, l.pinned, "") == nil {
		return nil
	}
	return l.find(ctx, l.db, "")
}

func (l *lock) Release(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if tx := l.pinned; tx != nil {
		released := l.delete(ctx, tx) == nil && tx.Commit() == nil
		l.unpin()
		l.pinned = nil
		if released {
			return nil
		}
	}
	if l.delete(ctx, l.db) == nil {
		return nil
	}
	// On another connection, if that one broke.
	return stall.Retry(ctx, func() error { return l.delete(ctx, l.db) })
}

func (l *lock) delete(ctx context.Context, in session) error {
	statement := l.db.Dialect.Bind("DELETE" + l.ours())
	var errs []error
	for _, r := range l.rows {
		err := sqldb.Call(ctx, statement, func(ctx context.Context) error {
			_, err := in.ExecContext(ctx, statement, r.id, r.acquiredAt, lifetimeSeconds)
			return err
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
