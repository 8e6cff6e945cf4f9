package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// nameProperty gives the name that the rows carry, if it is not the catalog's.
const nameProperty = "catalog-name"

// sqlCatalog is Java's JdbcCatalog. It never creates or alters its tables.
type sqlCatalog struct {
	settings table.CatalogSettings
	db       *sqldb.DB
	name     string
}

type sqlRow struct {
	id       table.Identifier
	metadata string
}

func openSQL(ctx context.Context, settings table.CatalogSettings) (Catalog, error) {
	db, err := sqldb.Open(settings.URI, settings.Properties)
	if err != nil {
		return nil, err
	}
	c := &sqlCatalog{settings: settings, db: db, name: cmp.Or(settings.Properties[nameProperty], settings.Name)}
	if err := c.checkName(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return c, nil
}

func (c *sqlCatalog) Close() error { return c.db.Close() }

func (c *sqlCatalog) checkName(ctx context.Context) error {
	rows, err := c.query(ctx, "SELECT DISTINCT catalog_name FROM iceberg_tables ORDER BY catalog_name")
	var names []string
	for _, row := range rows {
		names = append(names, row["catalog_name"])
	}
	if err == nil && len(names) > 0 && !slices.Contains(names, c.name) {
		return fault.Usagef("catalog %q: the database has no tables under the name %q, only under %q; set the catalog's property %s to one of those",
			c.settings.Name, c.name, names, nameProperty)
	}
	return err
}

// query gives columns by name: the two versions of the catalog's schema differ,
// and Java may upgrade it at any time.
func (c *sqlCatalog) query(ctx context.Context, statement string, args ...any) ([]map[string]string, error) {
	rows, err := c.db.Select(ctx, statement, args...)
	if err != nil {
		return nil, fmt.Errorf("catalog %q: reading iceberg_tables, which Iceberg's JDBC catalog creates: %w", c.settings.Name, err)
	}
	return rows, nil
}

// rows returns the catalog's tables, without its views.
func (c *sqlCatalog) rows(ctx context.Context, clause string, args ...any) ([]sqlRow, error) {
	rows, err := c.query(ctx, "SELECT * FROM iceberg_tables WHERE catalog_name = ? "+clause, append([]any{c.name}, args...)...)
	var found []sqlRow
	for _, row := range rows {
		if kind := row["iceberg_type"]; kind == "" || kind == "TABLE" {
			found = append(found, sqlRow{
				table.Identifier{Database: row["table_namespace"], Table: row["table_name"]}, row["metadata_location"],
			})
		}
	}
	return found, err
}

func (c *sqlCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	rows, err := c.rows(ctx, "ORDER BY table_namespace, table_name")
	ids := make([]table.Identifier, len(rows))
	for i, row := range rows {
		ids[i] = row.id
	}
	return wanted.Keep(ids), err
}

func (c *sqlCatalog) Open(ctx context.Context, id table.Identifier) (Pointer, error) {
	pointer := &sqlPointer{catalog: c, id: id}
	current, err := pointer.Load(ctx)
	if err != nil {
		return nil, err
	}
	pointer.location = current.Location
	return pointer, nil
}

// Identify reads the metadata of only those tables that could be at location:
// by their metadata's folder, or by their name.
func (c *sqlCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	rows, err := c.rows(ctx, "ORDER BY table_namespace, table_name")
	if err != nil {
		return table.Identifier{}, false, err
	}
	location = store.Canonical(location)
	var found []table.Identifier
	for _, row := range rows {
		dir := store.Parent(row.metadata)
		if row.metadata == "" || path.Base(dir) == "metadata" && store.Canonical(store.Parent(dir)) != location &&
			row.id.Table != path.Base(location) {
			continue
		}
		current, err := meta.Read(ctx, c.settings.Store, row.metadata)
		if err != nil {
			return table.Identifier{}, false, err
		}
		if store.Canonical(current.Location) == location {
			found = append(found, row.id)
		}
	}
	return soleOwner(c.settings, found, location)
}

type sqlPointer struct {
	serverPointer
	catalog *sqlCatalog
	id      table.Identifier
}

// currentFile is empty if the table is gone.
func (p *sqlPointer) currentFile(ctx context.Context) (string, error) {
	rows, err := p.catalog.rows(ctx, "AND table_namespace = ? AND table_name = ?", p.id.Database, p.id.Table)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0].metadata, nil
}

func (p *sqlPointer) Load(ctx context.Context) (*meta.Table, error) {
	file, err := p.currentFile(ctx)
	if err != nil {
		return nil, err
	}
	if file == "" {
		return nil, noSuchTable(p.catalog.settings, p.id)
	}
	return meta.Read(ctx, p.catalog.settings.Store, file)
}

func (p *sqlPointer) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	return commitBySwap(ctx, p.catalog.settings.Store, base, change, func(file string, _ []byte) error {
		return p.swap(context.WithoutCancel(ctx), base.File, file)
	})
}

func (p *sqlPointer) swap(ctx context.Context, from, to string) error {
	changed, err := p.catalog.db.Change(ctx, `UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?
		WHERE catalog_name = ? AND table_namespace = ? AND table_name = ? AND metadata_location = ?`,
		to, from, p.catalog.name, p.id.Database, p.id.Table, from)
	if err == nil && changed == 0 {
		return commit.ErrStale
	} else if err == nil {
		return nil
	}
	err = fmt.Errorf("catalog %q: %w", p.catalog.settings.Name, err)
	switch sqldb.KindOf(err) {
	case sqldb.Contended:
		return errors.Join(commit.ErrStale, err)
	case sqldb.Unknown:
		return uncertain(err)
	default:
		return err
	}
}
