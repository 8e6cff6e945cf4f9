package managedcatalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/client/sqldb"
)

// migrations[n] leads from version n to the next. NAME is text that sorts by its bytes.
var migrations = []string{`
CREATE TABLE maintd_databases (name NAME PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE maintd_tables (
	id TEXT PRIMARY KEY, db NAME NOT NULL REFERENCES maintd_databases (name), name NAME NOT NULL,
	path TEXT NOT NULL, folder NAME NOT NULL UNIQUE, type TEXT NOT NULL, external BOOLEAN NOT NULL,
	created_at BIGINT NOT NULL, pending TEXT NOT NULL, UNIQUE (db, name));
CREATE TABLE maintd_branches (
	table_id TEXT NOT NULL REFERENCES maintd_tables (id) ON DELETE CASCADE, name NAME NOT NULL,
	schema_file TEXT NOT NULL, snapshot_file TEXT NOT NULL, last_created BIGINT NOT NULL, PRIMARY KEY (table_id, name));
CREATE TABLE maintd_partitions (
	table_id TEXT NOT NULL REFERENCES maintd_tables (id) ON DELETE CASCADE, name NAME NOT NULL,
	description TEXT NOT NULL, PRIMARY KEY (table_id, name))`,
	markRegistered,
}

// catalogLock is the key of PostgreSQL's advisory lock on the set of names: "maintd".
const catalogLock = 0x6d61696e7464

type database struct {
	*sqldb.DB
	// writerSlot queues this process's writers on SQLite, whose own waiting is by polling.
	writerSlot chan struct{}
	// upgraded is set if opening it took it from an earlier version.
	upgraded bool
}

func openDatabase(ctx context.Context, uri string, properties map[string]string) (_ *database, err error) {
	db := &database{writerSlot: make(chan struct{}, 1)}
	switch scheme, rest, _ := strings.Cut(strings.TrimPrefix(uri, "jdbc:"), ":"); scheme {
	case "sqlite":
		db.DB, err = openSQLite(rest)
	case "postgres", "postgresql":
		db.DB, err = sqldb.Open(uri, properties)
	default:
		err = fault.Usagef("a managed catalog needs a uri such as sqlite:/data/catalog.db or postgres://host/database")
	}
	if err != nil {
		return nil, err
	}
	// SQLite does not wait for a rival while it turns a new file's log on.
	for range (retry.Policy{Limit: 100, First: 50 * time.Millisecond}).Attempts(ctx) {
		if err = db.migrate(ctx); sqldb.KindOf(err) != sqldb.Contended {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the catalog's database: %w", err), db.Close())
	}
	return db, nil
}

func openSQLite(name string) (*sqldb.DB, error) {
	name = strings.TrimPrefix(name, "file:")
	if name == "" || strings.Contains(name, ":memory:") || strings.Contains(name, "?") {
		return nil, fault.Usagef("the uri must name a file and nothing more, as sqlite:/data/catalog.db does")
	}
	file, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return nil, err
	}
	dsn := url.URL{Scheme: "file", Path: file, RawQuery: "_txlock=immediate&_pragma=busy_timeout(60000)" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=foreign_keys(1)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(8)
	return &sqldb.DB{DB: db, Dialect: sqldb.SQLite}, nil
}

func (db *database) migrate(ctx context.Context) error {
	const current = `SELECT COALESCE(MAX(version), 0) FROM maintd_catalog`
	var version int
	if db.reader(ctx).row(current).Scan(&version) == nil && version == len(migrations) {
		return nil
	}
	return db.write(ctx, func(s session) error {
		if err := s.lockNames(); err != nil {
			return err
		}
		if err := s.exec(`CREATE TABLE IF NOT EXISTS maintd_catalog (version INTEGER PRIMARY KEY)`); err != nil {
			return err
		}
		if err := s.row(current).Scan(&version); err != nil {
			return err
		}
		if version > len(migrations) {
			return newerVersion(version)
		}
		db.upgraded = version > 0 && version < len(migrations)
		name := map[sqldb.Dialect]string{sqldb.SQLite: "TEXT", sqldb.Postgres: `TEXT COLLATE "C"`}[db.Dialect]
		for ; version < len(migrations); version++ {
			script := fmt.Sprintf("%s; INSERT INTO maintd_catalog VALUES (%d)",
				strings.ReplaceAll(migrations[version], "NAME", name), version+1)
			for statement := range strings.SplitSeq(script, ";") {
				if err := s.exec(statement); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func newerVersion(version int) error {
	return fault.Unsupportedf("the catalog's database has version %d, and this maintd knows only up to %d; upgrade maintd",
		version, len(migrations))
}

// session runs statements, within a transaction or each by itself.
type session struct {
	ctx     context.Context
	dialect sqldb.Dialect
	on      interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
}

func (db *database) reader(ctx context.Context) session { return session{ctx, db.Dialect, db.DB.DB} }

// write runs a transaction that is durable when it returns. Even if the context is cancelled, it
// keeps its locks until change returns, because change may be writing files.
func (db *database) write(ctx context.Context, change func(session) error) error {
	if db.Dialect == sqldb.SQLite {
		select {
		case db.writerSlot <- struct{}{}:
			defer func() { <-db.writerSlot }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	var options sql.TxOptions
	if db.Dialect == sqldb.Postgres {
		options.Isolation = sql.LevelReadCommitted // a statement after a lock must see its last holder's work
	}
	// BEGIN, COMMIT and ROLLBACK run under the transaction's context, so each needs a limit.
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	limit := time.AfterFunc(sqldb.StatementTimeout, abandon)
	defer limit.Stop()
	tx, err := conn.BeginTx(lasting, &options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	s := session{ctx, db.Dialect, tx}
	if db.Dialect == sqldb.Postgres {
		if err := s.exec(`SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`); err != nil {
			return err
		}
	}
	limit.Stop()
	err = change(s)
	limit.Reset(sqldb.StatementTimeout)
	if err != nil {
		return err
	}
	return tx.Commit()
}

// change is write, unless a newer maintd has upgraded the database since it was opened.
func (db *database) change(ctx context.Context, change func(session) error) error {
	return db.write(ctx, func(s session) error {
		var version int
		if err := s.row(`SELECT MAX(version) FROM maintd_catalog`).Scan(&version); err != nil {
			return err
		}
		if version > len(migrations) {
			return newerVersion(version)
		}
		return change(s)
	})
}

// lockNames excludes all others who create, rename or drop. SQLite has one writer anyway.
func (s session) lockNames() error {
	if s.dialect == sqldb.SQLite {
		return nil
	}
	return s.exec(`SELECT pg_advisory_xact_lock(?)`, int64(catalogLock))
}

func (s session) exec(statement string, args ...any) error {
	_, err := s.on.ExecContext(s.ctx, s.dialect.Bind(statement), args...)
	return err
}

func (s session) row(statement string, args ...any) *sql.Row {
	return s.on.QueryRowContext(s.ctx, s.dialect.Bind(statement), args...)
}

// text returns the only value of a query, and whether there is one.
func (s session) text(statement string, args ...any) (value string, found bool, err error) {
	if err = s.row(statement, args...).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		return "", false, nil
	}
	return value, err == nil, err
}

// pairs visits the rows of a query of two columns, for as long as visit says.
func (s session) pairs(visit func(name, value string) bool, statement string, args ...any) (err error) {
	rows, err := s.on.QueryContext(s.ctx, s.dialect.Bind(statement), args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil || !visit(name, value) {
			return err
		}
	}
	return rows.Err()
}
