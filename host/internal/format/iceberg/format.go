// Package iceberg reads and commits to Apache Iceberg tables.
//
// Below it, meta is the table metadata file, manifest the Avro files, and
// catalog the pointer to the current metadata. Here, scan.go lists files,
// compaction.go turns them into tasks, and commit.go publishes any operation;
// replace.go is the operation that compaction commits.
package iceberg

import (
	"context"

	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Format is the entrance to this package.
var Format table.Format = format{}

type format struct{}

func (format) OpenCatalog(ctx context.Context, settings table.CatalogSettings) (table.Catalog, error) {
	c, err := catalog.Open(ctx, settings)
	if err != nil {
		return nil, err
	}
	return tables{c, settings}, nil
}

func (format) Recognizes(ctx context.Context, st store.Store, location string) (bool, error) {
	return catalog.IsTable(ctx, st, location)
}

func (format) OpenFolder(_ context.Context, settings table.CatalogSettings, location string) (table.Table, error) {
	return newHandle(settings, catalog.OpenFolder(settings, location)), nil
}

type tables struct {
	catalog.Catalog
	settings table.CatalogSettings
}

func (c tables) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	pointer, err := c.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	return newHandle(c.settings, pointer), nil
}
