// Package paimon reads and commits to Apache Paimon tables.
//
// This package has the catalogs. A catalog opens a Table and hands it a publisher, which
// is all that differs between catalogs at commit time. The work is done in subpackages,
// each of which imports only those before it: meta, scan, commit, totals, compact,
// analyze and cleanup.
package paimon

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Format is Paimon.
var Format table.Format = format{}

type format struct{}

func (format) OpenCatalog(ctx context.Context, given table.CatalogSettings) (table.Catalog, error) {
	settings := newCatalogSettings(given)
	switch settings.Type {
	case "", "filesystem":
		return openFilesystemCatalog(settings)
	case "hive":
		return openHiveCatalog(settings)
	case "sql":
		return openSQLCatalog(ctx, settings)
	case "rest":
		return openRESTCatalog(ctx, settings, nil)
	default:
		return nil, fault.Unsupportedf("Paimon catalogs of type %q are not supported; the types are filesystem, hive, rest and sql", settings.Type)
	}
}

func (format) Recognizes(ctx context.Context, st store.Store, location string) (bool, error) {
	return meta.HasSchema(ctx, st, location)
}

func (format) OpenFolder(ctx context.Context, settings table.CatalogSettings, location string) (table.Table, error) {
	return openFolder(ctx, newCatalogSettings(settings), location)
}
