// Package sqldb reaches the SQLite, PostgreSQL or MySQL database of a catalog,
// given the URI and the properties that its Java clients have. No error shows a
// password.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/stall"
)

// StatementTimeout bounds each statement.
const StatementTimeout = time.Minute

// Dialect is a kind of database.
type Dialect int

// The dialects.
const (
	SQLite Dialect = iota
	Postgres
	MySQL
)

// DB is a pool of connections.
type DB struct {
	*sql.DB
	Dialect Dialect
}

// Bind turns each ? in a statement into the dialect's placeholder.
func (d Dialect) Bind(statement string) string {
	for n := 1; d == Postgres && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(n), 1)
	}
	return statement
}

// Call runs a statement, or a short transaction, under the time limits. Its error
// shows stall.IsOutage whether the database is down.
func Call(ctx context.Context, statement string, run func(context.Context) error) error {
	name := fmt.Sprintf("the statement %.60q", strings.Join(strings.Fields(statement), " "))
	err := stall.Do(ctx, name, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, StatementTimeout)
		defer cancel()
		return run(ctx)
	})
	if isOutage(err) {
		return stall.Unavailable(err)
	}
	return err
}

// Change runs a statement, and returns how many rows it changed. See KindOf for its errors.
func (db *DB) Change(ctx context.Context, statement string, args ...any) (int64, error) {
	var result sql.Result
	err := Call(ctx, statement, func(ctx context.Context) (err error) {
		result, err = db.ExecContext(ctx, db.Dialect.Bind(statement), args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Select returns rows as text by lower-case column name. NULL is the empty text.
func (db *DB) Select(ctx context.Context, statement string, args ...any) (found []map[string]string, err error) {
	err = stall.Retry(ctx, func() error {
		return Call(ctx, statement, func(ctx context.Context) (err error) {
			found, err = db.selectOnce(ctx, statement, args)
			return err
		})
	})
	return found, err
}

func (db *DB) selectOnce(ctx context.Context, statement string, args []any) (found []map[string]string, err error) {
	rows, err := db.QueryContext(ctx, db.Dialect.Bind(statement), args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := map[string]string{}
		for i, column := range columns {
			row[strings.ToLower(column)] = cells[i].(*sql.NullString).String
		}
		found = append(found, row)
	}
	return found, rows.Err()
}
