package hive

import (
	"context"
	"errors"
	"fmt"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
)

const (
	catalogProperty = "metastore.catalog.default"
	// onlyCatalog is what a metastore before Hive 3 holds, in the terms of later ones.
	onlyCatalog = "hive"
)

// service is the metastore's calls on one connection.
type service struct {
	*hms.ThriftHiveMetastoreClient
	// catalog is empty if requests name none, and so go to the server's default.
	catalog string
}

// chooseCatalog makes sure that the server has the configured catalog. An older server
// skips the fields that it does not know, and would answer from its only one.
func (s *service) chooseCatalog(ctx context.Context, name string) error {
	_, err := s.GetCatalog(ctx, &hms.GetCatalogRequest{Name: name})
	_, missing := errors.AsType[*hms.NoSuchObjectException](err)
	switch {
	case isUnknownMethod(err) && name == onlyCatalog:
		return nil
	case isUnknownMethod(err):
		return fault.Usagef("%s is %q, but this metastore is older than Hive 3 and has no catalogs; check the uri, or remove the property",
			catalogProperty, name)
	case missing:
		return fault.Usagef("%s is %q, but this metastore has no such catalog; give the name that the writers use", catalogProperty, name)
	case err != nil:
		return fmt.Errorf("asking for the catalog %q: %w", name, err)
	}
	s.catalog = name
	return nil
}

// qualify puts the catalog into a database's name, for the calls that have no field for it.
func (s *service) qualify(database string) string {
	if s.catalog == "" {
		return database
	}
	return "@" + s.catalog + "#" + database
}

// catalogField is the catalog for the calls that have a field for it.
func (s *service) catalogField() *string {
	if s.catalog == "" {
		return nil
	}
	return &s.catalog
}

func (s *service) databases(ctx context.Context) ([]string, error) {
	if s.catalog == "" {
		return s.GetAllDatabases(ctx)
	}
	return s.GetDatabases(ctx, s.qualify(""))
}

// checkCatalog refuses a record from another catalog, as a proxy that drops the field would give.
func (c *Client) checkCatalog(t *Table) error {
	got := t.GetCatName()
	if c.catalog == "" || strings.EqualFold(got, c.catalog) || got == "" && c.catalog == onlyCatalog {
		return nil
	}
	return fault.Unsupportedf("%s is %q, but the metastore answered with %s.%s of the catalog %q; connect to one that honours the catalog's name",
		catalogProperty, c.catalog, t.DbName, t.TableName, got)
}
