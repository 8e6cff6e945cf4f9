// Package iceberg maintains Apache Iceberg tables. It opens them, and composes each from the packages
// below it.
//
// In the order in which they may import each other: meta is the table metadata file, and manifest the
// Avro files below it. scan lists files, and commit publishes changes. totals, compact, analyze and
// cleanup are the jobs. catalog finds tables, and replaces their metadata.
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
	return newTable(settings, catalog.OpenFolder(settings, location)), nil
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
	return newTable(c.settings, pointer), nil
}
