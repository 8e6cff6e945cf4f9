package paimon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/format/client/tablelock"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/sqllock"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const catalogKeyProperty = "catalog-key"

// sqlCatalog is Java's JdbcCatalog. The database lists the tables and holds
// their locks; their folders are as in a filesystem catalog. It never creates or
// alters the database's own tables.
type sqlCatalog struct {
	settings catalogSettings
	folders  filesystemCatalog
	db       *sqldb.DB
	key      string
	locks    lockOptions
}

func openSQLCatalog(ctx context.Context, settings catalogSettings) (table.Catalog, error) {
	if settings.Warehouse == "" {
		return nil, fault.Usagef("the sql catalog %q needs a warehouse, as Paimon keeps no locations in the database", settings.Name)
	}
	locks, err := readLockOptions(settings.Properties, "jdbc")
	if err != nil {
		return nil, err
	}
	db, err := sqldb.Open(settings.URI, settings.Properties)
	if err != nil {
		return nil, err
	}
	if db.Dialect == sqldb.SQLite {
		// Java's commits fail with SQLITE_BUSY once another process uses the lock.
		locks.whyUnlocked = "Paimon's lock on SQLite cannot be shared between processes"
	}
	c := &sqlCatalog{settings, filesystemCatalog{settings}, db, cmp.Or(settings.Properties[catalogKeyProperty], "jdbc"), locks}
	if err := c.checkKey(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return c, nil
}

func (c *sqlCatalog) Close() error { return c.db.Close() }

func (c *sqlCatalog) query(ctx context.Context, statement string, args ...any) ([]map[string]string, error) {
	rows, err := c.db.Select(ctx, statement, args...)
	if err != nil {
		return nil, fmt.Errorf("reading paimon_tables, which Paimon's JDBC catalog creates: %w", err)
	}
	return rows, nil
}

func (c *sqlCatalog) checkKey(ctx context.Context) error {
	rows, err := c.query(ctx, "SELECT DISTINCT catalog_key FROM paimon_tables ORDER BY catalog_key")
	var keys []string
	for _, row := range rows {
		keys = append(keys, row["catalog_key"])
	}
	// A key that was given may have no tables yet.
	if len(keys) > 0 && !slices.Contains(keys, c.key) && c.settings.Properties[catalogKeyProperty] == "" {
		return fault.Usagef("the database has no tables under the key %q, only under %q; set the catalog's property %s to one of those", c.key, keys, catalogKeyProperty)
	}
	return err
}

func (c *sqlCatalog) list(ctx context.Context, clause string, args ...any) ([]table.Identifier, error) {
	rows, err := c.query(ctx, "SELECT database_name, table_name FROM paimon_tables WHERE catalog_key = ? "+clause,
		append([]any{c.key}, args...)...)
	ids := make([]table.Identifier, len(rows))
	for i, row := range rows {
		ids[i] = table.Identifier{Database: row["database_name"], Table: row["table_name"]}
	}
	return ids, err
}

func (c *sqlCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	ids, err := c.list(ctx, "ORDER BY database_name, table_name")
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	// Every table lies in the warehouse, though the account need not be allowed to list that.
	if _, err := store.ListWarehouse(ctx, c.settings.Store, c.settings.Warehouse); err != nil && !errors.Is(err, store.ErrDenied) {
		return nil, err
	}
	return wanted.Keep(ids), nil
}

// has compares names exactly, as the warehouse does and MySQL does not.
func (c *sqlCatalog) has(ctx context.Context, id table.Identifier) (bool, error) {
	if !meta.IsPlainName(id.Database) || !meta.IsPlainName(id.Table) {
		return false, nil
	}
	ids, err := c.list(ctx, "AND database_name = ? AND table_name = ?", id.Database, id.Table)
	return slices.Contains(ids, id), err
}

func (c *sqlCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	id, found, err := c.folders.Identify(ctx, location)
	if found {
		found, err = c.has(ctx, id)
	}
	return id, found, err
}

func (c *sqlCatalog) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	if found, err := c.has(ctx, id); err != nil {
		return nil, err
	} else if !found {
		return nil, notInCatalog(c.settings, id)
	}
	locks := c.locks
	if locks.whyUnlocked == "" && sqllock.NeverUsed(ctx, c.db) {
		locks.whyUnlocked = "this catalog's writers do not lock, as its database has no table paimon_distributed_locks"
	}
	lock := func(ctx context.Context, objects ...string) (tablelock.Held, error) {
		ids := make([]string, len(objects))
		for i, object := range objects {
			ids[i] = c.key + "." + id.Database + "." + object
		}
		return sqllock.Take(ctx, c.db, c.settings.Log, locks.timeout, ids...)
	}
	return locks.openTable(ctx, c.settings, id, c.folders.location(id), lockedPublisher{lock: lock})
}
