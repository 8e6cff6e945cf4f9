// Package paimon reads and commits to Apache Paimon tables.
//
// A catalog (catalog_*.go) opens a table and gives it a publisher
// (publish*.go), which is all that differs between catalogs at commit time. A
// scan (scan*.go) folds a snapshot's manifests into units of live files. A
// compaction (compaction*.go) turns groups of those into rewrite tasks, and
// their outputs into a change, which commit.go retries until it is published.
//
// Clean-up takes an inventory of every branch's snapshots, tags and changelogs
// (inventory.go), and walks from those to the files that they need (reach*.go).
package paimon

import (
	"context"

	"maintd/host/internal/base/fault"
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
	return hasSchema(ctx, st, location)
}

func (format) OpenFolder(ctx context.Context, settings table.CatalogSettings, location string) (table.Table, error) {
	return openFolder(ctx, newCatalogSettings(settings), location)
}
