package sqldb

import (
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"maintd/host/internal/base/stall"
)

// Kind is what an error says about its statement.
type Kind int

// After any kind but Unknown, the statement changed nothing.
const (
	Unknown   Kind = iota // it may have taken effect
	Contended             // another transaction was in the way
	Duplicate             // a row has that key
	NoTable
	Refused // for its data, or for lack of a permission
)

// KindOf classifies an error of any dialect.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteKind(e)
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return Refused
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return stateKind(e.Code)
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		if kind, ok := mysqlKinds[e.Number]; ok {
			return kind
		}
		return stateKind(string(e.SQLState[:]))
	}
	return Unknown
}

// isOutage reports whether the database is down, restarting or has no connection to spare.
func isOutage(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteKind(e) == Contended
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const tooManyConnections = "53300"
		return strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P0") || e.Code == tooManyConnections
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		const tooManyConnections, shuttingDown = 1040, 1053
		return e.Number == tooManyConnections || e.Number == shuttingDown
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) || stall.IsConnectionFailure(err)
}

// mysqlKinds are the errors whose SQLSTATE says too little.
var mysqlKinds = map[uint16]Kind{
	1062: Duplicate,
	1205: Contended, // lock wait timeout
	1290: Refused,   // a read-only server
}

func sqliteKind(e *sqlite.Error) Kind {
	switch code := e.Code(); {
	case code == sqlitecodes.SQLITE_CONSTRAINT_PRIMARYKEY:
		return Duplicate
	case code&0xff == sqlitecodes.SQLITE_BUSY, code&0xff == sqlitecodes.SQLITE_LOCKED:
		return Contended
	case code&0xff == sqlitecodes.SQLITE_READONLY, code&0xff == sqlitecodes.SQLITE_CONSTRAINT:
		return Refused
	case code == sqlitecodes.SQLITE_ERROR && strings.Contains(e.Error(), "no such table"):
		return NoTable
	}
	return Unknown
}

// stateKind classifies a SQLSTATE.
func stateKind(state string) Kind {
	switch state {
	case "23505":
		return Duplicate
	case "42P01", "42S02":
		return NoTable
	case "55P03": // lock_timeout
		return Contended
	case "40003": // completion unknown
		return Unknown
	}
	switch state[:min(2, len(state))] {
	case "40": // rolled back
		return Contended
	case "22", "23", "25", "28", "42": // bad data, a constraint, read-only, bad login, no permission
		return Refused
	}
	return Unknown
}
